package chunk_test

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/internal/testbed"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/review"
	"serac/replication/source/postgres/internal/snapshot"
	"serac/replication/source/postgres/internal/wal"
)

// large is more than the sockets hold, so that the publisher keeps its lock while a reader is stalled.
const large = `CREATE TABLE t (id int PRIMARY KEY, note text);
	INSERT INTO t SELECT i, repeat(i::text, 100000) FROM generate_series(100, 199) i` + published + granted

func TestWaits(t *testing.T) {
	t.Parallel()
	runAll(t, startServer(t), map[string]func(*database){
		"StalledReadGivesWay":                stalledReadGivesWay,
		"SnapshotGivesWayAndGoesOn":          snapshotGivesWayAndGoesOn,
		"SnapshotSeesAPartitionLeave":        snapshotSeesAPartitionLeave,
		"WaitForALockHoldsNothing":           waitForALockHoldsNothing,
		"OpenTransactionIsNotAwaited":        openTransactionIsNotAwaited,
		"DoubtfulWriterRaisesASuspicion":     doubtfulWriterRaisesASuspicion,
		"EarlyWriterIsAwaited":               earlyWriterIsAwaited,
		"PositionIncludesAsynchronousCommit": positionIncludesAsynchronousCommit,
	})
}

// alterDuring runs DDL from within a read's first emit, and fails unless that gets its lock soon.
func (d *database) alterDuring(emit func(source.Change) error) func(source.Change) error {
	alter := sync.OnceFunc(func() { d.run("SET lock_timeout = '5s'; ALTER TABLE t ADD extra int") })
	return func(change source.Change) error {
		alter()
		return emit(change)
	}
}

func stalledReadGivesWay(d *database) {
	d.run(large)
	t := d.open()
	chunk := t.chunks(1000)[0]
	var rows []row.Row
	require.ErrorIs(d, t.Read(d.Context(), chunk, d.alterDuring(collect(&rows))), source.ErrGaveWay)
	require.Len(d, rows, 1)
	t.requireDistinct(100, t.read(chunk))
}

// snapshotPart takes a snapshot of a table that is too small to be split.
func (t *table) snapshotPart() (source.Part, source.Position) {
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience/4)
	defer cancel()
	taken, err := snapshot.Take(ctx, t.dialer, t.config, t.set.Tables, t.tell)
	require.NoError(t, err)
	t.Cleanup(taken.Close)
	parts, _, err := taken.Split(ctx, 0, 1)
	require.NoError(t, err)
	require.Len(t, parts, 1)
	return parts[0], taken.Position()
}

func snapshotGivesWayAndGoesOn(d *database) {
	d.run(large)
	t := d.open()
	part, _ := t.snapshotPart()
	d.run("DELETE FROM t WHERE id % 2 = 0")
	var rows []row.Row
	require.NoError(d, part(d.Context(), d.alterDuring(collect(&rows))))
	t.requireDistinct(100, rows)
}

func snapshotSeesAPartitionLeave(d *database) {
	d.run(partitioned)
	for _, change := range []string{"TRUNCATE odd", "ALTER TABLE t DETACH PARTITION low", "DROP TABLE rest"} {
		part, _ := d.open().snapshotPart()
		require.NoError(d, part(d.Context(), collect(new([]row.Row))))
		d.run(change)
		require.ErrorIs(d, part(d.Context(), collect(new([]row.Row))), source.ErrSnapshotOutdated, change)
	}
}

// waitForALockHoldsNothing has a migration lock a partition, and then the root, while a read waits. The read must
// then not take the rewritten partition for empty.
func waitForALockHoldsNothing(d *database) {
	d.run(partitioned)
	t := d.open()
	byPage := t.chunks(10_000)[0]
	byKey := t.cut(t.plan(source.ToCompare), 10_000)[0]
	d.run("BEGIN; LOCK low")
	var rows []row.Row
	pagesRead := inBackground(func() error { return t.tryRead(byPage) })
	keysRead := inBackground(func() error { return t.Read(d.Context(), byKey, collect(&rows)) })
	t.awaitWaiting(fmt.Sprintf("a lock on the publisher: pid %d of role postgres", d.owner.PID()))
	d.run("ALTER TABLE t ALTER n TYPE int USING n + 1; COMMIT")
	require.ErrorIs(d, <-pagesRead, source.ErrSnapshotOutdated)
	require.NoError(d, <-keysRead)
	t.requireDistinct(3000, rows)
	require.Empty(d, t.waitsOn)
}

func (t *table) requireNoWait() {
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience/4)
	defer cancel()
	require.NoError(t, t.AwaitVisible(ctx))
}

// requireWait checks that AwaitVisible waits for a reason, until end is called.
func (t *table) requireWait(reason string, end func()) {
	t.Helper()
	visible := inBackground(func() error { return t.AwaitVisible(t.Context()) })
	t.awaitWaiting(reason)
	require.Empty(t, visible)
	end()
	require.NoError(t, <-visible)
	require.Empty(t, t.waitsOn)
}

func openTransactionIsNotAwaited(d *database) {
	d.run("CREATE TABLE other (n int)")
	d.runOn(d.connect(), "BEGIN; INSERT INTO other VALUES (1)")
	d.run(filled + published + granted)
	d.run("BEGIN; UPDATE t SET n = 0 WHERE id = 1")
	d.open().requireNoWait()
}

// doubtfulWriterRaisesASuspicion has a writer begin and write while the publication is being made.
func doubtfulWriterRaisesASuspicion(d *database) {
	d.run(filled + granted)
	writer := d.connect()
	d.run("BEGIN" + published)
	d.runOn(writer, "BEGIN; DELETE FROM t WHERE id = 1")
	d.run("COMMIT")
	t := d.open()
	t.requireNoWait()
	conn, err := t.dialer.Connect(d.Context(), client.Ordinary)
	require.NoError(d, err)
	defer conn.Close(d.Context())
	updated, err := t.set.Recheck(d.Context(), client.Share(conn), d.config, t.set.Review.Position)
	require.NoError(d, err)
	stored := t.shape
	stored.Fingerprint = updated[0]
	nextSuspicion := func() string {
		result, err := review.Run(d.Context(), conn, d.config, []source.Table{stored})
		require.NoError(d, err)
		stored = result.Tables[0].Table
		return result.Tables[0].Suspicion
	}
	require.Empty(d, nextSuspicion())
	d.runOn(writer, "COMMIT")
	require.Contains(d, nextSuspicion(), "before it was published")
	require.Empty(d, nextSuspicion())
}

func earlyWriterIsAwaited(d *database) {
	d.run(partitioned + "; DROP PUBLICATION pub")
	writer := d.connect()
	d.runOn(writer, "BEGIN; SAVEPOINT s; INSERT INTO low VALUES (0, 0) ON CONFLICT (id) DO UPDATE SET n = 7")
	d.run("SELECT 1" + published)
	t := d.open()
	t.requireWait("before that was published: pid", func() {
		d.runOn(writer, "PREPARE TRANSACTION 'early'")
		t.awaitWaiting("a prepared transaction")
		d.run("COMMIT PREPARED 'early'")
	})
}

func positionIncludesAsynchronousCommit(d *database) {
	d.run(filled + published + granted + "; SET synchronous_commit = off")
	t := d.open()
	for range 2 {
		const change = "DELETE FROM t WHERE id = (SELECT max(id) FROM t) RETURNING pg_current_wal_insert_lsn()"
		inside, err := wal.Parse(d.run(change))
		require.NoError(d, err)
		// This WAL has no commit, and is not flushed.
		d.runOn(d.connect(), "BEGIN; INSERT INTO t VALUES (-pg_backend_pid(), 0)")
		position, err := t.Position(d.Context())
		require.NoError(d, err)
		require.Greater(d, position, inside)
		require.Equal(d, "t", d.run(fmt.Sprintf("SELECT pg_current_wal_flush_lsn() >= '%s'", position)))
	}
}

func TestCommitThatWaitsForAStandby(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, startServer(t, "synchronous_standby_names=absent", "synchronous_commit=local"), "UTF8")
	d.run(filled + published + granted)
	table := d.open()
	writer := d.connect()
	for _, reason := range []string{"may be waiting for a synchronous standby", "waits for a synchronous standby"} {
		committed := inBackground(func() error {
			return writer.Exec(d.Context(), "SET synchronous_commit = on; UPDATE t SET n = n + 1").Close()
		})
		d.await("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'", "1")
		table.requireWait(reason, func() { d.run(fmt.Sprintf("SELECT pg_cancel_backend(%d)", writer.PID())) })
		require.NoError(t, <-committed)
		d.run("GRANT pg_read_all_stats TO reader")
	}
	d.runOn(writer, "BEGIN; UPDATE t SET n = 0")
	table.requireNoWait()
}

func TestIdleStandby(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, startServer(t), "UTF8")
	d.run(filled + granted)
	standby := d.server.StartStandby("standby", "max_prepared_transactions=2")
	d.readFrom(standby)
	awaitReplay := func() {
		d.await("SELECT replay_lsn = pg_current_wal_flush_lsn() FROM pg_stat_replication", "t")
	}
	writer := d.connect()
	d.runOn(writer, "BEGIN; DELETE FROM t WHERE id = 1")
	d.run("SELECT 1" + published)
	awaitReplay()
	table := d.open()
	table.requireWait("primary", func() { d.runOn(writer, "COMMIT") })

	d.server.Stop(syscall.SIGINT)
	table.requireNoWait()
	table.requireDistinct(999, table.read(table.chunks(300)...))
	position, err := table.Position(t.Context())
	require.NoError(t, err)
	part, at := table.snapshotPart()
	require.GreaterOrEqual(t, at, position)
	var rows []row.Row
	require.NoError(t, part(t.Context(), collect(&rows)))
	table.requireDistinct(999, rows)
}
