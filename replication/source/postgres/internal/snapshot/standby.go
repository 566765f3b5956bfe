package snapshot

import (
	"context"
	"time"

	"serac/internal/task"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/wal"
)

// restPatience is how long a standby gets to come to rest. A primary that allows it none is not idle, and so soon
// writes the record that a new slot waits for.
const restPatience = 3 * time.Second

// restQuery tells whether the snapshot is exactly that of a position, which was replayed before it was taken. It is if
// nothing later has even been received. No transaction may be open either, as for a new slot: it may have written
// before its table was published.
const restQuery = beginReading + `SELECT json_build_object('name', pg_export_snapshot(),
	'received', coalesce(pg_last_wal_receive_lsn(), '0/0'), 'replayed', pg_last_wal_replay_lsn(),
	'open', age(pg_snapshot_xmin(pg_current_snapshot())::xid))`

// exportAtRest takes the snapshot of a standby that has nothing to replay, if it comes to that. A slot would need a
// record that an idle primary never writes.
func (s *Snapshot) exportAtRest(ctx context.Context) error {
	for deadline := time.Now().Add(restPatience); time.Now().Before(deadline); {
		before, err := wal.Flushed(ctx, s.anchor)
		if err != nil {
			return err
		}
		var state struct {
			Name, Received, Replayed string
			Open                     int
		}
		if err := s.anchor.Query(ctx, &state, restQuery); err != nil {
			return err
		}
		received, err := wal.Parse(state.Received)
		if err != nil {
			return err
		}
		if received == before && state.Replayed == state.Received && state.Open <= 0 {
			s.position = before
			s.name = state.Name
			return nil
		}
		if _, err := s.anchor.Exec(ctx, "ROLLBACK"); err != nil {
			return err
		}
		if !task.Sleep(ctx, client.PollPeriod) {
			return ctx.Err()
		}
	}
	return nil
}
