// Package review compares a subscription's tables with the publisher's catalogs, and finds the tables that have joined
// its publications. Every connection starts with a review, and package follow repeats it before each commit.
package review

import (
	"context"
	"reflect"
	"slices"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/wal"
)

// Diff is what has become of one table.
type Diff struct {
	source.TableDiff
	fingerprint.Transition
	// Former is the fingerprint that it was compared with, or Now. Before differs from it if the table is Rewritten.
	Former   *fingerprint.Table
	Truncate fingerprint.ExpectedTruncate
	Derived  fingerprint.Derived
	// SameIfTruncatedBy is a transaction whose TRUNCATE in the stream would explain all that was found, or 0.
	SameIfTruncatedBy uint32
}

// IsEnding reports whether the table is only streamed up to the review's position.
func (d *Diff) IsEnding() bool {
	return d.Outcome == source.Unpublished || d.Outcome == source.Dropped || d.Outcome == source.Superseding
}

// Result is one reading of the catalogs, compared with earlier fingerprints.
type Result struct {
	// Position is only set by Run.
	Position source.Position
	// Tables are in the order in which they were asked for, and Joined are the other published tables.
	Tables, Joined []*Diff
	Parents        []source.Parent
	// Visibility says which transactions the reading saw.
	Visibility wal.Visibility
}

// Summary leaves out what only this source understands.
func (r Result) Summary() source.Review {
	summary := source.Review{Position: r.Position, Parents: r.Parents}
	for _, d := range r.Tables {
		summary.Tables = append(summary.Tables, d.TableDiff)
	}
	for _, d := range r.Joined {
		summary.Joined = append(summary.Joined, d.TableDiff)
	}
	return summary
}

func (r Result) hasChanges() bool {
	return slices.ContainsFunc(r.Tables, func(d *Diff) bool { return d.Outcome != source.Same })
}

// agreesWith reports whether two readings of the same tables have nothing between them that matters.
func (r Result) agreesWith(later Result) bool {
	return slices.EqualFunc(r.Tables, later.Tables, func(a, b *Diff) bool {
		sameFindings := a.Outcome == b.Outcome && reflect.DeepEqual(a.Migration, b.Migration)
		return sameFindings && a.Now.OID == b.Now.OID && fingerprint.Compare(a.Now, b.Now).IsHarmless()
	})
}

// Run reviews some tables, and finds a position at which the result holds. The catalogs cannot be read as of a
// position, so after a change it reads them on both sides of one, until the two readings agree.
func Run(ctx context.Context, conn *client.Conn, config source.Config, tables []source.Table) (Result, error) {
	before, err := fingerprint.Decode(tables)
	if err != nil {
		return Result{}, err
	}
	position, err := wal.Flushed(ctx, conn)
	if err != nil {
		return Result{}, err
	}
	result, err := Read(ctx, conn, config, tables, before)
	if err != nil {
		return Result{}, err
	}
	for settled := !result.hasChanges(); !settled; {
		position, err = wal.AwaitFlush(ctx, conn)
		if err != nil {
			return Result{}, err
		}
		later, err := Read(ctx, conn, config, tables, before)
		if err != nil {
			return Result{}, err
		}
		settled = result.agreesWith(later)
		result = later
	}
	result.Position = position
	return result, nil
}

// Read reads the catalogs once. It takes the fingerprint of each table.
func Read(
	ctx context.Context, conn *client.Conn, config source.Config, tables []source.Table, before []*fingerprint.Table,
) (Result, error) {
	reader := catalog.Reader{Conn: conn, Publications: config.Publications, Known: map[uint32]catalog.Known{}}
	for _, table := range before {
		reader.Known[table.OID] = catalog.Known{LastNumber: table.LastNumber, Partitions: table.Partitions}
	}
	now, err := reader.TablesAndPublished(ctx, fingerprint.OIDs(before))
	if err != nil {
		return Result{}, err
	}
	if err := reader.MarkEmptyPartitions(ctx, now); err != nil {
		return Result{}, err
	}
	result, err := comparison{config: config, server: conn.Server, now: now}.run(tables, before)
	if err != nil {
		return Result{}, err
	}
	result.Parents, err = ReadParents(ctx, conn, now)
	return result, err
}
