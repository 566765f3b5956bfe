package changelog

import (
	"cmp"
	"context"
	"time"

	"serac/internal/row"
	"serac/internal/task"
	"serac/replication/destination"
	"serac/replication/source"
)

// OwnStamp is that of the rows which no transaction of the source has sent: those of a copy or a repair at a position.
func OwnStamp(at source.Position) Stamp {
	return AppendStamp(nil, source.Transaction{At: at, Committed: time.Now()})
}

// BeginCopy writes the truncate that stands before every copy but the first.
func (l *Log) BeginCopy(ctx context.Context, stamp Stamp) error {
	if !l.started {
		l.started = true
		return nil
	}
	return l.Write(ctx, source.Change{Operation: source.Truncate}, nil, stamp)
}

// Write logs a change that the replica gets in another way than by Apply. The key is that of the replica.
func (l *Log) Write(ctx context.Context, change source.Change, key []int, stamp Stamp) error {
	l.last++
	return l.write(ctx, l.last, change, key, Entry{Stamp: stamp})
}

// Scan visits some columns of all rows of a replica.
type Scan func(ctx context.Context, columns []row.Column, visit func(row.Row) error) error

// Restate logs the rows that a replica has as a copy.
func (l *Log) Restate(ctx context.Context, replica Scan, columns []row.Column, stamp Stamp) error {
	if err := l.BeginCopy(ctx, stamp); err != nil {
		return err
	}
	err := replica(ctx, columns, func(r row.Row) error {
		l.last++
		insert := source.Change{Operation: source.Insert, New: r}
		return cmp.Or(l.write(ctx, l.last, insert, nil, Entry{Stamp: stamp, IsCopy: true}), ctx.Err())
	})
	if err != nil {
		return err
	}
	return l.batch.Spill()
}

// WriteCopy logs the segments of a replica's copy, side by side. Their rows go into an empty load, which the caller
// has to add to the log's batch.
func (l *Log) WriteCopy(ctx context.Context, into destination.Load, segments []destination.Segment, stamp Stamp) error {
	if err := l.BeginCopy(ctx, stamp); err != nil {
		return err
	}
	group, running := task.WithContext(ctx)
	for _, segment := range segments {
		before := l.last
		l.last += segment.Rows
		writer := into.NewWriter()
		encoder := l.encoder.Clone()
		group.Go(func() error { return encoder.writeSegment(running, writer, segment, before, stamp) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return into.Finish(ctx)
}

func (e *Encoder) writeSegment(
	ctx context.Context, to destination.RowWriter, from destination.Segment, sequence int64, stamp Stamp,
) error {
	err := from.Scan(ctx, func(r row.Row) error {
		sequence++
		insert := source.Change{Operation: source.Insert, New: r}
		encoded, err := e.Encode(sequence, insert, nil, Entry{Stamp: stamp, IsCopy: true})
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
