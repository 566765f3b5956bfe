// Package compare finds the rows in which a replica differs from its source, and reads little else.
//
// It works stretch by stretch: a span of the key or, where the source has none, the whole table. For each stretch:
//
//  1. The source sums up the hashes of its rows, by bucket, and so does the replica (digest.go).
//  2. Both list the buckets that differ: for each row its key, the columns that have probably changed, and a hash of
//     the others (list.go).
//  3. The lists are joined by key, and rows that are still unknown are read by key (join.go).
//
// The replica's rows are fixed at one position, while each chunk of the source has a later one of its own. So only the
// keys that the stream has not changed in between are judged. Those have had one value all along.
package compare

import (
	"context"
	"errors"
	"slices"

	"serac/internal/row"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/replication/tablesync/internal/reading"
	"serac/staging"
)

// Replica is rows that do not change during one call. It is a destination.Version or a destination.Draft.
type Replica interface {
	Scan(ctx context.Context, columns []row.Column, visit func(row.Row) error) error
	ScanSpan(ctx context.Context, columns []row.Column, span source.Span, visit func(row.Row) error) error
}

// ReplicaError is a failure to read the replica.
type ReplicaError struct{ error }

func (e ReplicaError) Unwrap() error { return e.error }

// ErrKeyUnreadable means that the source has not found a row by its key. Stretch.WholeRows does without that.
var ErrKeyUnreadable = errors.New("a row cannot be read by its key")

// Stretch is one step of a comparison.
type Stretch struct {
	Source  *reading.Access
	Replica Replica
	Columns *Columns
	Staging *staging.Store
	// Changed must note every change to the replica since its rows were fixed.
	Changed *Changed
	// Reach returns once it has noted those that a position includes. The replica is not read afterwards.
	Reach func(context.Context, source.Position) error
	// Local runs work that takes Serac's own processor and memory, and Progress hears of rows that were looked at.
	Local    func(ctx context.Context, work func() error) error
	Progress func(rows, tableRows int64)

	// Rest is where the last stretch has ended, or its zero value for the first.
	Rest subscription.Rest
	// Regions narrow the table, unless there are none.
	Regions []source.Region
	// Suspected are the numbers of the source's columns that have probably changed.
	Suspected []int
	// OnlySuspected lets differences in other columns go, and reads no row by its key.
	OnlySuspected bool
	// WholeRows lists all columns.
	WholeRows bool
	// OnlyDigests stops after the first step, if the source has one.
	OnlyDigests bool
}

// Result is what a stretch has found. It must be closed.
type Result struct {
	Rest        subscription.Rest
	ReplicaRows int64
	// DigestsDiffer is all that OnlyDigests tells.
	DigestsDiffer bool
	// Position is the one from which the differences hold, or "" if there are none.
	Position source.Position

	// differences is nil if the digests are equal.
	differences *Spill
}

// Difference is a row in which the two sides differ, unless the stream has changed its key.
type Difference struct {
	Key Key
	// KeyCells are those of Columns.Key.
	KeyCells row.Row
	// Repair has the replica's columns. Adjusted has the rows for the side table that go with it, as cells.
	Repair   source.Change
	Adjusted row.Row
	// Doubled is set if the replica has several rows of the key. Shared is set if the source has.
	Doubled, Shared bool
	// Unread is set if OnlySuspected has let a difference go. Repair then lacks those values.
	Unread bool
}

// Run compares the stretch.
func (s *Stretch) Run(ctx context.Context) (*Result, error) {
	if err := s.Source.AwaitVisible(ctx); err != nil {
		return nil, err
	}
	sums, err := s.digest(ctx)
	if err != nil {
		return nil, err
	}
	result := &Result{Rest: sums.rest, ReplicaRows: sums.replicaRows}
	sourceRows, replicaRows, differ := sums.differingRows()
	if !differ {
		return result, nil
	}
	if s.OnlyDigests && sums.exist {
		result.DigestsDiffer = true
		return result, nil
	}
	// Most rows would have to be read by key otherwise.
	whole := s.WholeRows || !sums.exist || !s.Columns.IsKeyed() || sourceRows > 2*replicaRows && !s.OnlySuspected
	lists := s.newLists(sums, whole, sourceRows+replicaRows)
	defer lists.spill.Close()
	if err := lists.fill(ctx); err != nil {
		return nil, err
	}
	result.differences = NewSpill(s.Staging, replicaRows)
	if result.Position, err = lists.join(ctx, result.differences); err != nil {
		result.Close()
		return nil, err
	}
	return result, nil
}

// catchUp has the stream pass all that the source has been read at.
func (s *Stretch) catchUp(ctx context.Context) (source.Position, error) {
	position, err := s.Source.Position(ctx)
	if err != nil {
		return "", err
	}
	if err := s.Reach(ctx, position); err != nil {
		return "", err
	}
	return position, s.Changed.Err()
}

// Each visits the differences, those of the replica's rows in about the order in which they are stored. The caller
// must pass over the keys that are in Changed by then. It may keep a difference.
func (r *Result) Each(visit func(Difference) error) error {
	if r.differences == nil {
		return nil
	}
	for partition := range r.differences.Partitions() {
		err := r.differences.Each(partition, func(cells []row.Cell) error { return visit(decodeDifference(cells)) })
		if err != nil {
			return err
		}
	}
	return nil
}

// Close frees the differences.
func (r *Result) Close() {
	if r.differences != nil {
		r.differences.Close()
	}
}

func (d Difference) encode(to row.Row) row.Row {
	flags := []uint64{0, 0, 0}
	for i, isSet := range []bool{d.Doubled, d.Shared, d.Unread} {
		if isSet {
			flags[i] = 1
		}
	}
	to = appendNumbers(to, uint64(d.Repair.Operation), flags[0], flags[1], flags[2])
	return to.Append(d.KeyCells).Append(d.Repair.New).Append(d.Adjusted)
}

func decodeDifference(cells []row.Cell) Difference {
	d := Difference{
		KeyCells: slices.Clone(cells[1].Value()),
		Repair:   source.Change{Operation: source.Operation(numberAt(cells[0], 0)), New: slices.Clone(cells[2].Value())},
		Adjusted: slices.Clone(cells[3].Value()),
		Doubled:  numberAt(cells[0], 1) == 1,
		Shared:   numberAt(cells[0], 2) == 1,
		Unread:   numberAt(cells[0], 3) == 1,
	}
	d.Key = KeyOf(d.KeyCells)
	if d.Repair.Operation == source.Delete {
		d.Repair.OldKey = d.KeyCells
	}
	return d
}
