package apply

import (
	"cmp"
	"context"
	"io"
	"runtime/debug"
	"slices"

	"serac/replication/source"
)

const (
	// A slice is applied once it has this many bytes or changes.
	sliceBytes   = 32 << 20
	sliceChanges = 256 << 10
	// writersBytes bounds the memory of all open data files together. Each counts as at least leastWriterBytes.
	writersBytes     = 192 << 20
	leastWriterBytes = 512 << 10
)

// slice is as much of the log as is folded in memory at once, sorted by table.
type slice struct {
	reader  recordReader
	tables  []*table
	bytes   int64
	changes int
	// spare is the largest list of changes so far, emptied for the next table.
	spare []source.Change
	// holding are the tables whose held changes may be in memory.
	holding map[*table]bool
	scratch []byte
	// writers are the tables with an open file.
	writers      []*table
	chargedBytes int64
}

func (s *slice) read(log io.Reader) (source.Change, error) {
	change, err := s.reader.read(log)
	s.bytes += recordBytes(change)
	return change, err
}

func (s *slice) full() bool { return s.bytes >= sliceBytes || s.changes >= sliceChanges }

// add takes a change as the source has sent it.
func (s *slice) add(ctx context.Context, t *table, in transaction, change source.Change) (err error) {
	switch change.Operation {
	case source.Skipped:
		t.Source.Partial, t.edited = true, true
		t.replica.MakePartial()
		return nil
	case source.Rekey:
		// Applying the slice frees the change's memory.
		if change.New = slices.Clone(change.New); len(t.pending) > 0 {
			err = s.apply(ctx)
		}
		return cmp.Or(err, t.rekey(change))
	case source.Adjusted:
		t, err = t.adjustments.table(ctx)
		change.Operation = source.Insert
	default:
		if t.log != nil {
			t.log.note(in.stamp, change.New)
		}
		change, err = t.mapped(change, in.at)
	}
	if err == nil {
		s.push(t, change)
	}
	return err
}

// push takes a change that has the target's columns.
func (s *slice) push(t *table, change source.Change) {
	if len(t.pending) == 0 {
		s.tables, t.pending, s.spare = append(s.tables, t), s.spare, nil
	}
	t.pending, t.writes = append(t.pending, change), t.writes|1<<change.Operation
	s.changes++
}

// hold puts a change aside until its table has been copied.
func (s *slice) hold(t *table, in transaction, change source.Change) error {
	if s.scratch = s.scratch[:0]; t.heldAt != in.at {
		s.scratch, t.heldAt = appendRecord(s.scratch, in.record()), in.at
	}
	s.scratch = appendRecord(s.scratch, change)
	if s.holding == nil {
		s.holding = map[*table]bool{}
	}
	// The next session would not know which key these changes have.
	s.holding[t], t.spoiled = true, t.spoiled || change.Operation == source.Rekey
	if _, err := t.held.Write(s.scratch); err != nil {
		t.spoiled = true // its log may end in a part of a record
		return err
	}
	return nil
}

// apply hands the changes to their replicas, and empties the slice.
func (s *slice) apply(ctx context.Context) error {
	for _, t := range s.tables {
		if err := s.applyTo(ctx, t); err != nil {
			return err
		}
	}
	for t := range s.holding {
		if err := t.held.Spill(); err != nil {
			return err
		}
	}
	// Left to itself, the collector would let twice the copies of a huge value pile up.
	if s.reader.recycle(); s.bytes > 2*sliceBytes {
		s.reader = recordReader{}
		debug.FreeOSMemory()
	}
	s.tables, s.holding, s.bytes, s.changes = s.tables[:0], nil, 0, 0
	return ctx.Err()
}

func (s *slice) applyTo(ctx context.Context, t *table) (err error) {
	if t.log == nil {
		err = t.replica.Apply(ctx, t.pending)
	} else if err = t.log.applyWith(ctx, t); err == nil {
		err = s.charge(t.log.table)
	}
	if err != nil {
		return t.explain(err)
	}
	if clear(t.pending); cap(t.pending) > cap(s.spare) {
		s.spare = t.pending[:0]
	}
	t.pending = nil
	return s.charge(t)
}

// charge accounts for a table's open file, and completes the largest files while they take too much.
func (s *slice) charge(t *table) error {
	if t.chargedBytes == 0 {
		s.writers = append(s.writers, t)
	}
	s.chargedBytes -= t.chargedBytes
	t.chargedBytes = max(t.replica.MemoryBytes(), leastWriterBytes)
	s.chargedBytes += t.chargedBytes
	for s.chargedBytes > writersBytes {
		largest := slices.MaxFunc(s.writers, func(a, b *table) int { return cmp.Compare(a.chargedBytes, b.chargedBytes) })
		if err := largest.replica.Spill(); err != nil {
			return largest.explain(err)
		}
		s.writers = slices.DeleteFunc(s.writers, func(t *table) bool { return t == largest })
		s.chargedBytes, largest.chargedBytes = s.chargedBytes-largest.chargedBytes, 0
	}
	return nil
}

// release frees all memory, once the batch's files are complete.
func (s *slice) release() {
	for _, t := range s.writers {
		t.chargedBytes = 0
	}
	*s = slice{}
}
