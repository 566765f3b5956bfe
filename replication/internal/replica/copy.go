package replica

import (
	"context"
	"slices"

	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/internal/changelog"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// Copy is a table as it was at one position, in loads that no commit has yet.
type Copy struct {
	Position source.Position
	Rows     destination.Load
	// Adjusted has rows for the side table, and Logged those for the change log. Either may be nil.
	Adjusted destination.Load
	Logged   *changelog.Copy
}

// Release is that of destination.Load.
func (c *Copy) Release(ctx context.Context, mayBeCommitted bool) {
	c.Rows.Release(ctx, mayBeCommitted)
	if c.Adjusted != nil {
		c.Adjusted.Release(ctx, mayBeCommitted)
	}
	if c.Logged != nil {
		c.Logged.Release(ctx, mayBeCommitted)
	}
}

// NewLoggedCopy returns nil if the table has no change log, or if a copy's rows are logged one by one.
func (t *Table) NewLoggedCopy() *changelog.Copy {
	if t.changeLog == nil || t.KeepsRows {
		return nil
	}
	return t.changeLog.NewCopy(t.logOutput.Table.Version())
}

// AddCopy puts a table's copy into the batch, which makes the table Ready. The slice must be empty.
func (s *Slice) AddCopy(ctx context.Context, t *Table, c *Copy) error {
	t.Finish()
	t.unsaved = true
	t.Replica.writes |= target.Inserts
	if c.Adjusted != nil {
		side, err := t.Adjustments.openForInserts(ctx)
		if err != nil {
			return err
		}
		if err := side.Table.AddLoad(c.Adjusted); err != nil {
			return err
		}
	}
	stamp := changelog.CopyStamp(c.Position)
	if t.changeLog != nil {
		if err := t.logCopy(ctx, c, stamp); err != nil {
			return err
		}
		if err := s.charge(t.logOutput); err != nil {
			return err
		}
	}
	if t.KeepsRows {
		return s.mergeCopy(ctx, t, c, stamp)
	}
	if _, err := t.Replica.Table.Apply(ctx, []source.Change{{Operation: source.Truncate}}); err != nil {
		return err
	}
	return t.Replica.Table.AddLoad(c.Rows)
}

func (t *Table) logCopy(ctx context.Context, c *Copy, stamp changelog.Stamp) error {
	t.logOutput.writes |= target.Inserts
	switch {
	case t.KeepsRows:
		return t.changeLog.Restate(ctx, t.Replica.Table.Version(), stamp)
	case c.Logged == nil:
		return t.changeLog.BeginCopy(ctx, stamp)
	default:
		return t.changeLog.AddCopy(ctx, t.logOutput.Table, c.Logged)
	}
}

// mergeCopy inserts the copy's rows one by one, so that each replaces only the row that has its key.
func (s *Slice) mergeCopy(ctx context.Context, t *Table, c *Copy, stamp changelog.Stamp) error {
	// Even without a change, the table has to record that it is this subscription's now.
	t.Replica.forced = true
	insert := func(r row.Row) error {
		if t.changeLog != nil {
			t.changeLog.Note(stamp, nil)
		}
		s.push(t, source.Change{Operation: source.Insert, New: slices.Clone(r)})
		s.bytes += int64(len(r))
		if s.IsFull() {
			return s.Apply(ctx)
		}
		return nil
	}
	for _, segment := range c.Rows.Segments(1) {
		if err := segment.Scan(ctx, insert); err != nil {
			return err
		}
	}
	return nil
}
