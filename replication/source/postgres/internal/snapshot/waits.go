package snapshot

import (
	"context"
	"fmt"
	"time"

	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/lock"
	"serac/replication/source/postgres/internal/slot"
)

// blockersPeriod is how often the publisher is asked what a new snapshot waits for.
const blockersPeriod = time.Second

// createSlot makes the snapshot's slot, which waits for every transaction that has written. Meanwhile it asks on the
// other connection whose those are.
func createSlot(ctx context.Context, exporter, other *client.Conn, waiting source.Waiting) (slot.Temporary, error) {
	var temporary slot.Temporary
	backend, err := exporter.Backend(ctx)
	if err != nil {
		return temporary, err
	}
	defer waiting(source.AllTables, "")
	group, ctx := task.WithContext(ctx)
	created := make(chan struct{})
	group.Go(func() (err error) {
		defer close(created)
		temporary, err = slot.CreateTemporary(ctx, exporter, slot.ExportSnapshot)
		return err
	})
	group.Go(func() error {
		for {
			select {
			case <-created:
				return nil
			case <-time.After(blockersPeriod):
			}
			if err := reportBlockers(ctx, other, backend.PID, waiting); err != nil {
				return err
			}
		}
	})
	err = group.Wait()
	return temporary, err
}

// reportBlockers tells waiting which transactions hold up a process. It says nothing of a wait that it cannot explain,
// so that such a wait counts as a stall.
func reportBlockers(ctx context.Context, conn *client.Conn, pid int, waiting source.Waiting) error {
	var blockers string
	err := conn.Query(ctx, &blockers, lock.Sessions(fmt.Sprintf("SELECT unnest(pg_blocking_pids(%d))", pid)))
	switch {
	case err != nil:
		return err
	case blockers != "":
		waiting(source.AllTables, "the end of a transaction on the publisher: "+blockers)
	case conn.Standby:
		waiting(source.AllTables,
			"the end of the transactions on the publisher's primary, or pg_log_standby_snapshot() there")
	}
	return nil
}
