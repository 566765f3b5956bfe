package cluster

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"

	"serac/internal/catalogdb"
	"serac/internal/task"
)

// Ask leaves a question for whoever holds a lease, now or later, and waits for the answer. It calls check every
// Period, and gives up when that fails.
func (m *Member) Ask(ctx context.Context, lease string, question []byte, check func() error) ([]byte, error) {
	const insert = `WITH abandoned AS (DELETE FROM serac_requests WHERE expires < clock_timestamp() - interval '1 hour')
		INSERT INTO serac_requests (lease, question, expires)
		VALUES ($1, $2, clock_timestamp() + make_interval(secs => $3)) RETURNING id`
	const extend = `UPDATE serac_requests SET expires = clock_timestamp() + make_interval(secs => $1) WHERE id = $2`
	var id int64
	if err := m.db.QueryRowContext(ctx, insert, lease, question, m.leaseTime.Seconds()).Scan(&id); err != nil {
		return nil, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.leaseTime)
		defer cancel()
		_, _ = m.db.ExecContext(ctx, `DELETE FROM serac_requests WHERE id = $1`, id) // or else it expires
	}()
	pollsPerPeriod := int(max(1, m.Period()/pollPeriod))
	for poll := 1; ; poll++ {
		if !task.Sleep(ctx, pollPeriod) {
			return nil, context.Cause(ctx)
		}
		if poll%pollsPerPeriod == 0 {
			_, err := m.db.ExecContext(ctx, extend, m.leaseTime.Seconds(), id)
			if err := errors.Join(err, check()); err != nil {
				return nil, err
			}
		}
		var answer []byte
		err := m.db.QueryRowContext(ctx, `SELECT answer FROM serac_requests WHERE id = $1`, id).Scan(&answer)
		if err != nil || answer != nil {
			return answer, err
		}
	}
}

// Answer serves the questions for this server's leases until ctx ends. A question for which reply returns nil is asked
// again. The context of a reply ends when nobody waits for it.
func (m *Member) Answer(ctx context.Context, reply func(ctx context.Context, lease string, question []byte) []byte) {
	var replying task.Background
	defer replying.Wait()
	var running sync.Map // has a context.CancelFunc for each id
	for task.Sleep(ctx, m.Period()/4) {
		var open []int64
		err := catalogdb.Each(ctx, m.db, func(rows *sql.Rows) error {
			var id int64
			var lease string
			var question []byte
			if err := rows.Scan(&id, &lease, &question); err != nil {
				return err
			}
			open = append(open, id)
			ctx, cancel := context.WithCancel(ctx)
			if _, begun := running.LoadOrStore(id, cancel); begun {
				cancel()
				return nil
			}
			replying.Go(func() {
				defer running.Delete(id)
				defer cancel()
				if answer := reply(ctx, lease, question); answer != nil && ctx.Err() == nil {
					// If this fails, the question is still open and is answered again.
					_, _ = m.db.ExecContext(ctx, `UPDATE serac_requests SET answer = $1 WHERE id = $2`, answer, id)
				}
			})
			return nil
		}, `SELECT id, lease, question FROM serac_requests r JOIN serac_leases l ON name = lease
			WHERE answer IS NULL AND server = $1 AND least(r.expires, l.expires) > clock_timestamp()`, m.name)
		if err != nil {
			continue
		}
		running.Range(func(key, value any) bool {
			id, _ := key.(int64)
			if cancel, ok := value.(context.CancelFunc); ok && !slices.Contains(open, id) {
				cancel()
			}
			return true
		})
	}
}
