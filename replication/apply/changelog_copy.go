package apply

import (
	"context"
	"time"

	"serac/internal/task"

	"serac/iceberg"
	"serac/internal/row"
	"serac/replication/internal/changelog"
	"serac/replication/internal/target"
	"serac/replication/source"
)

func copyStamp(at source.Position) changelog.Stamp {
	return changelog.AppendStamp(nil, source.Transaction{At: at, Committed: time.Now()})
}

// beginCopy writes the truncate that stands before every copy but the first.
func (l *changeLog) beginCopy(ctx context.Context, stamp changelog.Stamp) error {
	again := l.started
	if l.started, l.writes = true, target.Inserts; !again {
		return nil
	}
	l.last++
	return l.write(ctx, l.last, source.Change{Operation: source.Truncate}, nil, changelog.Entry{Stamp: stamp})
}

// restate logs the rows that a replica has as a copy.
func (l *changeLog) restate(ctx context.Context, rows target.Rows, columns []row.Column, stamp changelog.Stamp) error {
	if err := l.beginCopy(ctx, stamp); err != nil {
		return err
	}
	err := rows.Scan(ctx, columns, func(_ string, _ uint32, r row.Row) error {
		l.last++
		if err := l.write(ctx, l.last, source.Change{Operation: source.Insert, New: r}, nil, changelog.Entry{Stamp: stamp}); err != nil {
			return err
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	return l.replica.Spill()
}

// loggedCopy is a copy's rows as files of the change log. They can be numbered beforehand, since the table's changes are held.
type loggedCopy struct {
	log     *iceberg.Table
	encoder *changelog.Encoder
	// before is the sequence number before the first row, and last that of the last.
	before, last int64
	stamp        changelog.Stamp
	files        []iceberg.File
}

// newLoggedCopy returns nil if there is no log, or if the copy joins it as it joins the replica, row by row.
func (t *table) newLoggedCopy() *loggedCopy {
	if t.log == nil || t.KeepsRows {
		return nil
	}
	c := &loggedCopy{log: t.log.replica.Table(), encoder: t.log.encoder.Clone(), before: t.log.last}
	if t.log.started {
		c.before++
	}
	return c
}

// isLike reports whether the one can stand in for the other. Either may be nil.
func (c *loggedCopy) isLike(other *loggedCopy) bool {
	if c == nil || other == nil {
		return c == other
	}
	return c.before == other.before && c.log.ID() == other.log.ID() && (&target.Target{Table: c.log}).Layout() == (&target.Target{Table: other.log}).Layout()
}

// write takes the finished copy of the replica. It leaves no files if it fails.
func (c *loggedCopy) write(ctx context.Context, from tableCopy) error {
	c.stamp, c.last = copyStamp(from.position), c.before
	// Small files share a writer.
	lanes := make([][]iceberg.File, min(copyReaders, len(from.files)))
	for i, file := range from.files {
		lane := i * len(lanes) / len(from.files)
		lanes[lane] = append(lanes[lane], file)
	}
	group, running := task.WithContext(ctx)
	var writers []*iceberg.Writer
	for _, files := range lanes {
		writer, encoder, sequence := c.log.NewWriter(), c.encoder.Clone(), c.last
		writers = append(writers, writer)
		for _, file := range files {
			c.last += file.Rows()
		}
		group.Go(func() (err error) {
			err = from.target.Reader().ScanFiles(running, files, iceberg.Deletes{}, from.target.Columns, func(_ string, _ uint32, r row.Row) error {
				sequence++
				encoded, err := encoder.Encode(sequence, source.Change{Operation: source.Insert, New: r}, nil, changelog.Entry{Stamp: c.stamp})
				if err == nil {
					_, _, err = writer.Write(running, encoded)
				}
				return err
			})
			if err == nil {
				_, err = writer.Flush()
			}
			return err
		})
	}
	err := group.Wait()
	for _, writer := range writers {
		if err != nil {
			writer.Discard(ctx)
		}
		c.files = append(c.files, writer.Finished()...)
	}
	return err
}

// adoptCopy logs a table's copy, and returns the stamp for rows that have yet to be pushed.
func (l *changeLog) adoptCopy(ctx context.Context, t *table, c tableCopy, logged *loggedCopy) (changelog.Stamp, error) {
	switch stamp := copyStamp(c.position); {
	case t.KeepsRows:
		return stamp, l.restate(ctx, t.replica.Rows(), t.replica.Table().Columns, stamp)
	case logged == nil:
		return nil, l.beginCopy(ctx, stamp)
	default:
		l.replica.Adopt(logged.files)
		err := l.beginCopy(ctx, logged.stamp)
		l.last = logged.last
		return nil, err
	}
}
