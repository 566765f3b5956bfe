package tablesync

import (
	"context"
	"errors"
	"io"

	"serac/iceberg"
	"serac/replication/internal/receiver"
	"serac/replication/internal/replica"
	"serac/replication/source"
)

// This file has what a session does with its copies, from the first held change to the commit.

// Hold puts a change aside until its table has been copied.
func (c *Copies) Hold(in receiver.Transaction, change source.Change) error {
	one := c.byNumber[change.Table]
	err := one.current().Add(in, change)
	// After a Rekey, the next session would not know which key the held changes have.
	if err != nil || change.Operation == source.Rekey {
		one.resumable = false
	}
	return err
}

// SpillHeld moves the held changes out of memory.
func (c *Copies) SpillHeld() error {
	for _, one := range c.byName {
		if err := one.current().Spill(); err != nil {
			return err
		}
	}
	return nil
}

// Collect notes the copies whose reading has ended. It reports whether any has newly been read, and which have failed.
func (c *Copies) Collect() (anyRead bool, failures Failures) {
	for _, one := range c.byNumber {
		if one == nil || one.state != reading {
			continue
		}
		switch done, err := one.read.job.Result(); {
		case !done:
		case err != nil:
			one.state = failed
			one.resumable = false
			failures = append(failures, Failure{Target: one.name, Err: err})
		default:
			one.state = loaded
			anyRead = true
		}
	}
	return anyRead, failures
}

// Count says how far a session's copies have come.
type Count struct {
	// Waiting counts the tables that wait for one. Of those, Read lack only a commit.
	Waiting, Read int
	// Earliest and Latest are the positions that the first and the last of those need.
	Earliest, Latest source.Position
}

// Count goes through all copies.
func (c *Copies) Count() Count {
	count := Count{Waiting: len(c.byName), Earliest: source.Present}
	for _, one := range c.byName {
		if one.state == loaded {
			count.Read++
			count.Earliest = min(count.Earliest, one.rows.Position)
			count.Latest = max(count.Latest, one.rows.Position)
		}
	}
	return count
}

// AddTo puts into a batch the copies that its position has caught up with, each with the held changes that it does not
// include. The slice must be empty.
func (c *Copies) AddTo(ctx context.Context, slice *replica.Slice, position source.Position) error {
	for _, one := range c.byNumber {
		if one == nil || one.state != loaded || one.rows.Position > position {
			continue
		}
		one.state = inBatch
		// To keep the held changes for another attempt takes room that the stream may need.
		if c.staging.UsedBytes() >= c.staging.LimitBytes()/2 {
			one.resumable = false
		}
		if err := slice.AddCopy(ctx, one.table, one.rows); err != nil {
			return err
		}
		for _, held := range one.held {
			if err := one.replay(ctx, slice, held); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *tableCopy) replay(ctx context.Context, slice *replica.Slice, held heldChanges) error {
	log := held.Consume()
	if c.resumable {
		log = held.Peek()
	}
	var in receiver.Transaction
	for {
		record, err := slice.Read(log)
		switch {
		case errors.Is(err, io.EOF):
			return slice.Apply(ctx)
		case err != nil:
			return err
		case record.IsBegin():
			in = record.Transaction()
		case record.Operation == source.Rekey, c.rows.Position <= in.At && in.At < held.until:
			if err := slice.Add(ctx, c.table, in, record.Change); err != nil {
				return err
			}
		}
		if slice.IsFull() {
			if err := slice.Apply(ctx); err != nil {
				return err
			}
		}
	}
}

// BeforeCommit comes before the batch is handed to its destinations. From then on, a copy's files may be its table's.
func (c *Copies) BeforeCommit() {
	for _, one := range c.byName {
		if one.state == inBatch {
			one.mayBeCommitted = true
		}
	}
}

// Committed ends the copies that were in the batch, and returns the names of their tables.
func (c *Copies) Committed() (names []iceberg.Name) {
	for number, one := range c.byNumber {
		if one != nil && one.state == inBatch {
			one.release(c.runner.Context())
			delete(c.byName, one.name)
			c.byNumber[number] = nil
			names = append(names, one.name)
		}
	}
	return names
}
