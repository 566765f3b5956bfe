package snapshot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/quote"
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
	blockers, err := describeSessions(ctx, conn, fmt.Sprintf("SELECT unnest(pg_blocking_pids(%d))", pid))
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

// lockersQuery finds those who have, or are in line for, the one lock that keeps a reader from some tables.
const lockersQuery = `SELECT coalesce(pid, 0) FROM pg_locks WHERE mode = 'AccessExclusiveLock'
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND relation = ANY (%s)`

func describeLockWait(ctx context.Context, conn *client.Conn, table *fingerprint.Table) (string, error) {
	relations := append(slices.Collect(maps.Keys(table.Partitions)), table.OID)
	holders, err := describeSessions(ctx, conn, fmt.Sprintf(lockersQuery, quote.OIDs(relations)))
	return strings.TrimSuffix("a lock on the publisher: "+holders, ": "), err
}

// sessionsQuery leaves out the sessions' statements, which may hold values that a reader of Serac's views must not see.
const sessionsQuery = `SELECT to_json(string_agg(CASE pid WHEN 0 THEN 'a prepared transaction'
		ELSE concat('pid ', pid, ' of role ' || usename, ' (' || nullif(application_name, '') || ')') END,
		', ' ORDER BY pid))
	FROM (SELECT DISTINCT * FROM (%s) pids) blocker (pid) LEFT JOIN pg_stat_activity USING (pid)`

// describeSessions names some sessions for a message, by pid, role and application. pids is a query of their process
// ids, in which 0 stands for a prepared transaction.
func describeSessions(ctx context.Context, conn *client.Conn, pids string) (string, error) {
	var described string
	err := conn.Query(ctx, &described, fmt.Sprintf(sessionsQuery, pids))
	return described, err
}
