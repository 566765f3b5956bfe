// Package snapshot reads tables with COPY, as they were at one position of the WAL. That is for the tables which cannot
// be read in chunks.
package snapshot

import (
	"context"
	"fmt"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/lock"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/rows"
)

const beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "

// Snapshot reads tables as they were at the starting point of a temporary slot, or at a standby's end of WAL.
//
// An idle transaction keeps the snapshot alive and holds no lock. Each part has a transaction of its own,
// so none of ours ever waits for a lock while another of ours holds one for longer than its read: a DDL
// queued between the two would be a deadlock that Postgres cannot see. The price is that a table may be
// rewritten between parts, after which it reads as empty; every part checks for that under its lock.
type Snapshot struct {
	config  source.Config
	tables  []*follow.Table
	waiting source.Waiting
	pool    *client.Pool
	guard   *lock.Guard

	position source.Position
	// anchor has the idle transaction, which has exported the snapshot under the name.
	anchor *client.Conn
	name   string
}

// Take takes a snapshot, from which the tables can be read by their index.
func Take(
	ctx context.Context, dialer *client.Dialer, config source.Config, tables []*follow.Table, waiting source.Waiting,
) (source.Snapshot, error) {
	anchor, err := dialer.Connect(ctx, client.Ordinary)
	if err != nil {
		return nil, err
	}
	pool := client.NewPool(dialer)
	s := &Snapshot{
		config:  config,
		tables:  tables,
		waiting: waiting,
		pool:    pool,
		guard:   lock.NewGuard(pool),
		anchor:  anchor,
	}
	if anchor.Standby {
		err = s.exportAtRest(ctx)
	}
	if err == nil && s.name == "" {
		err = s.exportFromSlot(ctx, dialer)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Snapshot) exportFromSlot(ctx context.Context, dialer *client.Dialer) error {
	exporter, err := dialer.Connect(ctx, client.Walsender)
	if err != nil {
		return err
	}
	defer exporter.Close(ctx)
	temporary, err := createSlot(ctx, exporter, s.anchor, s.waiting)
	if err != nil {
		return err
	}
	s.position = temporary.Position
	// Exporting the snapshot again lets the slot go, which would otherwise hold back WAL for the whole copy.
	export := beginIn(temporary.Snapshot) + "SELECT to_json(pg_export_snapshot())"
	if err := s.anchor.Query(ctx, &s.name, export); err != nil {
		return err
	}
	temporary.Drop(ctx, exporter)
	return nil
}

func beginIn(snapshot string) string {
	return beginReading + "SET TRANSACTION SNAPSHOT " + quote.Text(snapshot) + "; "
}

// Position implements source.Snapshot.
func (s *Snapshot) Position() source.Position { return s.position }

// Close implements source.Snapshot.
func (s *Snapshot) Close() {
	s.pool.CloseIdle()
	s.anchor.Close(context.Background())
}

// inPhysicalOrder has a read give the same rows in the same order each time.
const inPhysicalOrder = `SET LOCAL synchronize_seqscans = off;
	SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off; `

// lockQuery locks a table with a SELECT, since LOCK TABLE needs more than column grants. It then tells whether the
// table still has its name, its partitions and their files: the catalogs show those as of the snapshot, and the
// functions show them as they are now. It takes the FROM clause, the name, the OID and the lock.Family.
const lockQuery = `SELECT %[1]s LIMIT 0;
	WITH present AS (SELECT relid::oid FROM pg_partition_tree(%[3]d::oid))
	SELECT json_build_object('partitions', (SELECT string_agg(relid::text, ' ') FROM present),
		'intact', to_regclass(%[2]s) = %[3]d::oid
			AND bool_and(relfilenode = coalesce(pg_relation_filenode(oid), 0)
				AND (oid = %[3]d OR oid IN (TABLE present))))
	FROM pg_class WHERE oid IN (%[4]s)`

// read runs work, which must commit, in a transaction that has the snapshot, with the table locked. Work gets text
// that changes when a partition is added.
func (s *Snapshot) read(
	ctx context.Context, index int, work func(_ context.Context, _ *client.Conn, partitions string) error,
) error {
	table := s.tables[index].Now
	var found struct {
		Intact     bool
		Partitions string
	}
	name := quote.Text(quote.Name(table.Schema, table.Name))
	locked := false
	err := s.guard.Run(ctx, lock.Read{
		Table:   table.OID,
		Begin:   beginIn(s.name) + inPhysicalOrder,
		Lock:    fmt.Sprintf(lockQuery, rows.From(table), name, table.OID, lock.Family(table.OID)),
		Result:  &found,
		Waiting: lock.Logged(s.config, table.Label(), index, s.waiting),
		Work: func(ctx context.Context, conn *client.Conn) error {
			locked = true
			if !found.Intact {
				return source.ErrSnapshotOutdated
			}
			return work(ctx, conn, found.Partitions)
		},
	})
	// The anchor's transaction may have been ended, as by a standby whose replay it held up.
	if !locked && client.HasCode(err, pgerror.InvalidParameterValue, pgerror.UndefinedObject) {
		return source.ErrSnapshotOutdated
	}
	return err
}
