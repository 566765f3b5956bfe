package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"serac/internal/task"

	"serac/replication/source"
)

// blockersPeriod is how often the publisher is asked what a new snapshot waits for.
const blockersPeriod = time.Second

// createSlot makes the snapshot's slot, which waits for every transaction that has written, and tells who has them.
func (s *snapshot) createSlot(ctx context.Context, exporter *connection) (slot temporarySlot, err error) {
	own, err := readSender(ctx, exporter)
	if err != nil {
		return slot, err
	}
	defer s.waiting(source.AllTables, "")
	group, ctx := task.WithContext(ctx)
	created := make(chan struct{})
	group.Go(func() (err error) {
		defer close(created)
		slot, err = createTemporarySlot(ctx, exporter, "EXPORT_SNAPSHOT")
		return err
	})
	group.Go(func() error {
		for {
			select {
			case <-created:
				return nil
			case <-time.After(blockersPeriod):
			}
			if err := s.reportBlockers(ctx, own.PID); err != nil {
				return err
			}
		}
	})
	err = group.Wait()
	return slot, err
}

// reportBlockers says nothing of a wait that it cannot explain, so that this counts as a stall.
func (s *snapshot) reportBlockers(ctx context.Context, pid int) error {
	blockers, err := describeSessions(ctx, s.anchor, fmt.Sprintf("SELECT unnest(pg_blocking_pids(%d))", pid))
	switch {
	case err != nil:
		return err
	case blockers != "":
		s.waiting(source.AllTables, "the end of a transaction on the publisher: "+blockers)
	case s.link.server.Standby:
		s.waiting(source.AllTables, "the end of the transactions on the publisher's primary, or pg_log_standby_snapshot() there")
	}
	return nil
}

// describeLockWait names those who have, or are in line for, the one lock that keeps a reader from a table.
func describeLockWait(ctx context.Context, conn *connection, table *fingerprint) (string, error) {
	relations := append(slices.Collect(maps.Keys(table.Partitions)), table.OID)
	holders, err := describeSessions(ctx, conn, `SELECT coalesce(pid, 0) FROM pg_locks WHERE mode = 'AccessExclusiveLock'
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND relation = ANY (`+oidArray(relations)+`)`)
	return strings.TrimSuffix("a lock on the publisher: "+holders, ": "), err
}

// describeSessions takes a query of process ids, in which 0 stands for a prepared transaction. It leaves out their
// statements, which may hold values that a reader of Serac's views must not see.
func describeSessions(ctx context.Context, conn *connection, pids string) (described string, err error) {
	err = conn.query(ctx, &described, `SELECT to_json(string_agg(CASE pid WHEN 0 THEN 'a prepared transaction'
			ELSE concat('pid ', pid, ' of role ' || usename, ' (' || nullif(application_name, '') || ')') END, ', ' ORDER BY pid))
		FROM (SELECT DISTINCT * FROM (`+pids+`) pids) blocker (pid) LEFT JOIN pg_stat_activity USING (pid)`)
	return described, err
}
