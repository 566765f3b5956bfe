package snapshot

import (
	"context"
	"errors"
	"fmt"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/rows"
)

// A table is split into parts of at least minPartBytes, and at most about maxPartBytes.
const (
	minPartBytes = 32 << 20
	maxPartBytes = 256 << 20
)

// extent is what there is to read of a table.
type extent struct {
	// Pages are those of its largest partition.
	Bytes, Pages, Rows int64
	// HasCtid is false under column grants, which hide ctid.
	HasCtid bool
	// Filter is the condition of its row filters, or "" if those are gone.
	Filter string
}

// extentQuery reads a table's size, its estimated rows, its filter, and whether its ctid can be read. Its format
// arguments are the table's OID, SQL for its filter, and the OIDs of the tables that hold its rows.
const extentQuery = `SELECT json_build_object('bytes', sum(pg_relation_size(oid)),
	'pages', max(pg_relation_size(oid)) / current_setting('block_size')::int,
	'rows', sum(greatest(reltuples::int8, pg_stat_get_live_tuples(oid))),
	'hasCtid', has_table_privilege(%d::oid, 'SELECT'), 'filter', (%s))
	FROM pg_class WHERE oid = ANY (%s)`

func selectExtent(table *fingerprint.Table) string {
	var stored []uint32
	if !table.Partitioned {
		stored = append(stored, table.OID)
	}
	for oid, partition := range table.Partitions {
		if partition.Leaf {
			stored = append(stored, oid)
		}
	}
	return fmt.Sprintf(extentQuery, table.OID, rows.FilterQuery(table), quote.OIDs(stored))
}

// Split implements source.Snapshot.
func (s *Snapshot) Split(ctx context.Context, index, readers int) ([]source.Part, int64, error) {
	var size extent
	err := untilDone(func() error {
		return s.read(ctx, index, func(ctx context.Context, conn *client.Conn, _ string) error {
			return conn.Query(ctx, &size, selectExtent(s.tables[index].Now)+"; COMMIT")
		})
	})
	if err != nil {
		return nil, 0, err
	}
	if size.Filter == "" {
		return nil, 0, source.ErrChanged
	}
	var parts []source.Part
	for _, where := range size.ranges(readers) {
		parts = append(parts, s.part(index, where))
	}
	return parts, size.Rows, nil
}

// ranges returns the WHERE clause of each part. The last has no upper bound.
func (e extent) ranges(readers int) []string {
	filter := " WHERE (" + e.Filter + ")"
	count := max(min(e.Bytes/minPartBytes, int64(readers)), (e.Bytes+maxPartBytes-1)/maxPartBytes)
	if count <= 1 || !e.HasCtid {
		return []string{filter}
	}
	var ranges []string
	for i := range count {
		where := fmt.Sprintf("%s AND ctid >= '(%d,0)'", filter, e.Pages*i/count)
		if i < count-1 {
			where += fmt.Sprintf(" AND ctid < '(%d,0)'", e.Pages*(i+1)/count)
		}
		ranges = append(ranges, where)
	}
	return ranges
}

// part goes on after it has given way to DDL. The snapshot then has the same rows in the same order, so it passes over
// those that it has emitted.
func (s *Snapshot) part(index int, where string) source.Part {
	return func(ctx context.Context, emit func(source.Change) error) error {
		table := s.tables[index]
		var seen, emitted int64
		var firstPartitions string
		emitNew := func(change source.Change) error {
			seen++
			if seen <= emitted {
				return nil
			}
			emitted++
			return emit(change)
		}
		return untilDone(func() error {
			return s.read(ctx, index, func(ctx context.Context, conn *client.Conn, partitions string) error {
				if emitted > 0 && partitions != firstPartitions {
					return source.ErrSnapshotOutdated
				}
				firstPartitions = partitions
				seen = 0
				return rows.NewCopy(table, conn.Encoding, s.config, emitNew).Run(ctx, conn, rows.From(table.Now)+where)
			})
		})
	}
}

// untilDone tries a read again whenever it has given way.
func untilDone(read func() error) error {
	for {
		err := read()
		if !errors.Is(err, source.ErrGaveWay) {
			return err
		}
	}
}
