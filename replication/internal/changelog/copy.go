package changelog

import (
	"cmp"
	"context"
	"time"

	"serac/internal/row"
	"serac/internal/task"
	"serac/replication/destination"
	icebergdest "serac/replication/destination/iceberg"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// CopyStamp is that of the rows of a copy at a position.
func CopyStamp(at source.Position) Stamp {
	return AppendStamp(nil, source.Transaction{At: at, Committed: time.Now()})
}

// BeginCopy writes the truncate that stands before every copy but the first.
func (l *Log) BeginCopy(ctx context.Context, stamp Stamp) error {
	if !l.started {
		l.started = true
		return nil
	}
	l.last++
	return l.write(ctx, l.last, source.Change{Operation: source.Truncate}, nil, Entry{Stamp: stamp})
}

// Restate logs the rows that a replica has as a copy.
func (l *Log) Restate(ctx context.Context, replica destination.Version, stamp Stamp) error {
	if err := l.BeginCopy(ctx, stamp); err != nil {
		return err
	}
	err := replica.Scan(ctx, replica.Columns(), func(r row.Row) error {
		l.last++
		err := l.write(ctx, l.last, source.Change{Operation: source.Insert, New: r}, nil, Entry{Stamp: stamp})
		return cmp.Or(err, ctx.Err())
	})
	if err != nil {
		return err
	}
	return l.batch.Spill()
}

// Copy has the rows of a replica's copy as rows of its log. They can be written and numbered in the background,
// since the table's changes are held until the copy commits.
type Copy struct {
	version destination.Version
	load    destination.Load
	encoder *Encoder
	// before is the sequence number before the first row, and last that of the last.
	before, last int64
	stamp        Stamp
}

// NewCopy returns an empty copy for a version of the log's table. It must be released.
func (l *Log) NewCopy(version destination.Version) *Copy {
	c := &Copy{version: version, load: version.NewLoad(), encoder: l.encoder.Clone(), before: l.last}
	if l.started {
		c.before++ // for the truncate
	}
	return c
}

// IsLike reports whether a copy can stand in for one that would be made now. Either may be nil.
func (c *Copy) IsLike(other *Copy) bool {
	if c == nil || other == nil {
		return c == other
	}
	return c.before == other.before &&
		icebergdest.TableOf(c.version).ID() == icebergdest.TableOf(other.version).ID() &&
		target.Signature(c.version) == target.Signature(other.version) &&
		destination.TakesLoadsOf(other.version, c.version)
}

// Write reads the segments of the replica's copy at a position, side by side.
func (c *Copy) Write(ctx context.Context, segments []destination.Segment, at source.Position) error {
	c.stamp = CopyStamp(at)
	c.last = c.before
	group, running := task.WithContext(ctx)
	for _, segment := range segments {
		before := c.last
		c.last += segment.Rows
		writer := c.load.NewWriter()
		group.Go(func() error { return c.writeSegment(running, writer, segment, before) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.load.Finish(ctx)
}

func (c *Copy) writeSegment(
	ctx context.Context, to destination.RowWriter, from destination.Segment, sequence int64,
) error {
	encoder := c.encoder.Clone()
	err := from.Scan(ctx, func(r row.Row) error {
		sequence++
		encoded, err := encoder.Encode(sequence, source.Change{Operation: source.Insert, New: r}, nil,
			Entry{Stamp: c.stamp})
		if err != nil {
			return err
		}
		return to.Write(ctx, encoded)
	})
	if err != nil {
		return err
	}
	return to.Close()
}

// Release is that of destination.Load.
func (c *Copy) Release(ctx context.Context, mayBeCommitted bool) { c.load.Release(ctx, mayBeCommitted) }

// AddCopy puts a copy that has been written into the batch of the log's table.
func (l *Log) AddCopy(ctx context.Context, table destination.Table, c *Copy) error {
	if err := table.AddLoad(c.load); err != nil {
		return err
	}
	err := l.BeginCopy(ctx, c.stamp)
	l.last = c.last
	return err
}
