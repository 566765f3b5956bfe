// Package cluster lets the servers of one Postgres catalog share work by leases. The clock and the transactions of
// that database decide everything, so the servers need no consensus and never talk to each other.
package cluster

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"serac/internal/catalogdb"
	"serac/internal/task"
)

// serverPrefix starts the name of the lease by which a server shows that it is alive.
const serverPrefix = "server "

// Member is this server among the others. A nil one is a server with a catalog of its own: it gets every lease at
// once, and for ever. It is safe for concurrent use.
type Member struct {
	db         *sql.DB
	name       string
	leaseTime  time.Duration
	stop       context.CancelFunc
	heartbeats task.Background

	mu   sync.Mutex
	held map[int64]*Lease
	// seen are all leases as of the last Refresh.
	seen        map[string]LeaseStatus
	oldestQuery func() time.Time
}

// LeaseStatus is what any server can see of a lease.
type LeaseStatus struct {
	Server string
	// Live is false once it has run out or was released.
	Live bool
	// Note is the last one that the holder stored.
	Note []byte
}

// Join starts the heartbeat of a server. The name is that of its data folder, which no other process may be using.
func Join(ctx context.Context, db *sql.DB, name string, leaseTime time.Duration) (*Member, error) {
	m := &Member{db: db, name: name, leaseTime: leaseTime, held: map[int64]*Lease{}, oldestQuery: time.Now}
	if err := m.checkNameUnused(ctx); err != nil {
		return nil, err
	}
	// Leases under this name were left by a crash, so nobody needs to wait until they run out.
	const expireAll = `UPDATE serac_leases SET expires = '-infinity' WHERE server = $1`
	if err := catalogdb.Exec(ctx, db, expireAll, name); err != nil {
		return nil, err
	}
	if err := m.heartbeat(ctx); err != nil {
		return nil, err
	}
	ctx, m.stop = context.WithCancel(context.WithoutCancel(ctx))
	m.heartbeats.Supervise(ctx, m.runHeartbeats)
	return m, nil
}

// checkNameUnused fails if another process is renewing this server's lease, which happens when a running server's data
// folder was copied. A crashed server's lease may still be live too, but is not renewed.
func (m *Member) checkNameUnused(ctx context.Context) error {
	const endOfLease = `SELECT coalesce(max(extract(epoch FROM expires)::float8), 0)
		FROM serac_leases WHERE name = $1 AND expires > clock_timestamp()`
	var before, after float64
	if err := m.db.QueryRowContext(ctx, endOfLease, serverPrefix+m.name).Scan(&before); err != nil || before == 0 {
		return err
	}
	if !task.Sleep(ctx, 2*m.Period()) {
		return context.Cause(ctx)
	}
	if err := m.db.QueryRowContext(ctx, endOfLease, serverPrefix+m.name).Scan(&after); err != nil || after <= before {
		return err
	}
	return fmt.Errorf("server %q is running already, and this is a copy of its data folder; "+
		"choose a new --data-dir, and copy only secret.key", m.name)
}

// Close gives up all leases, so that others need not wait for them.
func (m *Member) Close() error {
	if m == nil {
		return nil
	}
	m.stop()
	m.heartbeats.Wait()
	for _, lease := range m.leases() {
		lease.Release()
	}
	return nil
}

// Name is "" for a server that is alone.
func (m *Member) Name() string {
	if m == nil {
		return ""
	}
	return m.name
}

// Period is how often leases are renewed and looked at.
func (m *Member) Period() time.Duration { return min(time.Second, m.leaseTime/5) }

func (m *Member) runHeartbeats(ctx context.Context) {
	failing := false
	for task.Sleep(ctx, m.Period()) {
		err := m.heartbeat(ctx)
		if err != nil && ctx.Err() == nil && !failing {
			slog.Warn("could not renew this server's leases, and will retry", "error", err)
		}
		failing = err != nil
	}
}

func (m *Member) leases() []*Lease {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.held))
}

// heartbeat renews all leases, takes the server's own if it lacks that, and refreshes the status of the others.
func (m *Member) heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, m.leaseTime/2)
	defer cancel()
	if err := m.renew(ctx, m.leases()); err != nil {
		return err
	}
	if !slices.ContainsFunc(m.leases(), func(l *Lease) bool { return l.name == serverPrefix+m.name }) {
		presence, err := m.Seize(ctx, serverPrefix+m.name)
		if err != nil {
			return err
		}
		presence.SetNote(m.queryAge)
	}
	return m.Refresh(ctx)
}

// Refresh brings Status and Others up to date.
func (m *Member) Refresh(ctx context.Context) error {
	if m == nil {
		return nil
	}
	seen := map[string]LeaseStatus{}
	err := catalogdb.Each(ctx, m.db, func(rows *sql.Rows) error {
		var name string
		var status LeaseStatus
		err := rows.Scan(&name, &status.Server, &status.Live, &status.Note)
		seen[name] = status
		return err
	}, `SELECT name, server, expires > clock_timestamp(), note FROM serac_leases`)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen = seen
	return nil
}

// Status returns a lease's status, which is up to a Period old. It is empty for a lease that nobody has had.
func (m *Member) Status(name string) LeaseStatus {
	if m == nil {
		return LeaseStatus{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.seen[name]
}

// Others returns the other servers that are alive.
func (m *Member) Others() (others []LeaseStatus) {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, status := range m.seen {
		if strings.HasPrefix(name, serverPrefix) && status.Live && status.Server != m.name {
			others = append(others, status)
		}
	}
	return others
}

// ShareOldestQuery lets the others know when this server's oldest query began.
func (m *Member) ShareOldestQuery(oldest func() time.Time) {
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.oldestQuery = oldest
	}
}

// queryAge is the note of the server's own lease. It is an age and not a time, since the servers' clocks may differ.
func (m *Member) queryAge() []byte {
	m.mu.Lock()
	oldest := m.oldestQuery
	m.mu.Unlock()
	return []byte(time.Since(oldest()).String())
}

// OldestQuery returns a time before which no query that is running on any server began. own is the start of this
// server's oldest query.
func (m *Member) OldestQuery(own time.Time) time.Time {
	for _, other := range m.Others() {
		age, _ := time.ParseDuration(string(other.Note)) // 0 before its first renewal
		if began := time.Now().Add(-age - 2*m.leaseTime); began.Before(own) {
			own = began
		}
	}
	return own
}
