package cluster

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"serac/internal/catalogdb"
	"serac/internal/task"
)

// pollPeriod is how often a waiting server asks the catalog.
const pollPeriod = 50 * time.Millisecond

// ErrLost refuses the transactions of a server whose lease has run out or was taken.
var ErrLost = errors.New("this server has lost its lease")

// Lease is a name that one server holds at a time. Each time it is taken it gets a higher epoch.
// A nil Lease, which a nil Member gives out, is never lost.
type Lease struct {
	member *Member
	name   string
	epoch  int64
	note   atomic.Pointer[func() []byte]
	// alive ends once the lease is known to be lost, or when the timer says that it may be.
	alive context.Context
	end   context.CancelFunc
	timer *time.Timer
}

// Claim takes a lease if it is free.
func (m *Member) Claim(ctx context.Context, name string) (_ *Lease, taken bool, _ error) {
	return m.take(ctx, name, false)
}

// Seize takes a lease from whoever has it. No later transaction of that holder commits.
func (m *Member) Seize(ctx context.Context, name string) (*Lease, error) {
	lease, _, err := m.take(ctx, name, true)
	return lease, err
}

// Await takes a lease as soon as it is free.
func (m *Member) Await(ctx context.Context, name string) (*Lease, error) {
	for {
		lease, taken, err := m.Claim(ctx, name)
		if taken || err != nil && ctx.Err() == nil {
			return lease, err
		}
		if !task.Sleep(ctx, pollPeriod) {
			return nil, context.Cause(ctx)
		}
	}
}

func (m *Member) take(ctx context.Context, name string, byForce bool) (_ *Lease, taken bool, _ error) {
	if m == nil {
		return nil, true, nil
	}
	l := &Lease{member: m, name: name}
	// Write transactions take turns, so this waits for any commit of the old holder that has passed its Fence.
	err := catalogdb.Transact(ctx, m.db, func(tx *sql.Tx) error {
		const upsert = `INSERT INTO serac_leases AS old (name, server, expires)
			VALUES ($1, $2, clock_timestamp() + make_interval(secs => $3))
			ON CONFLICT (name) DO UPDATE SET server = excluded.server, epoch = DEFAULT, expires = excluded.expires
			WHERE $4 OR old.expires <= clock_timestamp() RETURNING epoch`
		return tx.QueryRow(upsert, name, m.name, m.leaseTime.Seconds(), byForce).Scan(&l.epoch)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	l.alive, l.end = context.WithCancel(context.Background())
	l.timer = time.AfterFunc(m.leaseTime, l.lose)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held[l.epoch] = l
	return l, true, nil
}

// renew extends leases and stores their notes. It does not use a write transaction, so that a server that is stuck
// in one cannot make the others lose their leases.
func (m *Member) renew(ctx context.Context, leases []*Lease) error {
	var epochs, renewed []int64
	var notes [][]byte
	for _, l := range leases {
		epochs = append(epochs, l.epoch)
		notes = append(notes, l.currentNote())
	}
	const extend = `UPDATE serac_leases l
		SET expires = clock_timestamp() + make_interval(secs => $1), note = coalesce(given.note, l.note)
		FROM unnest($2::bigint[], $3::bytea[]) AS given (epoch, note)
		WHERE l.epoch = given.epoch AND expires > clock_timestamp() RETURNING l.epoch`
	err := catalogdb.Each(ctx, m.db, func(rows *sql.Rows) error {
		renewed = append(renewed, 0)
		return rows.Scan(&renewed[len(renewed)-1])
	}, extend, m.leaseTime.Seconds(), epochs, notes)
	if err != nil {
		return err
	}
	for _, l := range leases {
		if slices.Contains(renewed, l.epoch) {
			l.timer.Reset(m.leaseTime)
		} else {
			l.lose()
		}
	}
	return nil
}

func (l *Lease) lose() {
	l.end()
	l.member.mu.Lock()
	defer l.member.mu.Unlock()
	delete(l.member.held, l.epoch)
}

// SetNote has each renewal store a note for the other servers.
func (l *Lease) SetNote(note func() []byte) {
	if l != nil {
		l.note.Store(&note)
	}
}

// Renew extends the lease and stores its note now, without waiting for the next heartbeat.
func (l *Lease) Renew(ctx context.Context) {
	if l != nil {
		_ = l.member.renew(ctx, []*Lease{l}) // or else the next heartbeat does
	}
}

func (l *Lease) currentNote() []byte {
	if note := l.note.Load(); note != nil {
		return (*note)()
	}
	return nil
}

// Fence has each transaction under the context check the lease, and fail with ErrLost.
func (l *Lease) Fence(ctx context.Context) context.Context {
	if l == nil {
		return ctx
	}
	return catalogdb.WithFence(ctx, func(tx *sql.Tx) error {
		var held bool
		const isHeld = `SELECT EXISTS (
			SELECT FROM serac_leases WHERE name = $1 AND epoch = $2 AND expires > clock_timestamp())`
		err := tx.QueryRow(isHeld, l.name, l.epoch).Scan(&held)
		if err != nil {
			return err
		}
		if !held {
			l.lose()
			return ErrLost
		}
		return nil
	})
}

// Context ends when the lease is lost or released.
func (l *Lease) Context() context.Context {
	if l == nil {
		return context.Background()
	}
	return l.alive
}

// Release frees the lease, and leaves its last note.
func (l *Lease) Release() {
	if l != nil {
		const expire = `UPDATE serac_leases SET expires = '-infinity', note = coalesce($2, note) WHERE epoch = $1`
		l.release(expire, l.epoch, l.currentNote())
	}
}

// Delete frees the lease, and removes its note.
func (l *Lease) Delete() {
	if l != nil {
		l.release(`DELETE FROM serac_leases WHERE epoch = $1`, l.epoch)
	}
}

func (l *Lease) release(statement string, args ...any) {
	l.timer.Stop()
	l.lose()
	ctx, cancel := context.WithTimeout(context.Background(), l.member.leaseTime)
	defer cancel()
	if _, err := l.member.db.ExecContext(ctx, statement, args...); err != nil {
		slog.Warn("could not give up a lease, which will run out", "lease", l.name, "error", err)
	}
}
