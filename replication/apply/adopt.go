package apply

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"slices"

	"serac/iceberg"
	"serac/internal/row"
	"serac/replication/internal/changelog"
	"serac/replication/internal/target"
	"serac/replication/source"
	"serac/staging"
)

// offer is a copy that is in the batch, and that the next session takes again if the commit fails. So the batch
// only borrows its files and its held changes.
type offer struct {
	job  *job
	held *staging.Log
}

// adoptCopies puts into the batch the copies that the position has caught up with, and returns the numbers of their tables.
func (s *Session) adoptCopies(ctx context.Context, position source.Position) (map[int]bool, error) {
	adopted := map[int]bool{}
	for i, c := range slices.Backward(s.copies) {
		if c.position > position {
			continue
		}
		s.copies = slices.Delete(s.copies, i, i+1)
		t := s.tables[c.number]
		if err := s.adoptCopy(ctx, t, c); err != nil {
			return nil, err
		}
		t.Finish()
		adopted[c.number] = true
		s.uncopied--
	}
	return adopted, nil
}

func (s *Session) adoptCopy(ctx context.Context, t *table, c tableCopy) error {
	held := []heldChanges{{t.held, source.Present}}
	var logged *loggedCopy
	if t.job != nil {
		held = slices.Concat(t.job.earlier, held)
		logged = t.job.logged
		t.job.cancel()
	}
	if s.mayOffer(t) {
		t.job.offered = true
		t.offer = &offer{t.job, t.held}
	} else {
		delete(s.Copies.jobs, t.Target)
		defer closeHeld(held)
	}
	t.held = nil
	t.job = nil
	return s.slice.catchUp(ctx, t, c, logged, held)
}

// mayOffer is false for a heap, which uses up the copy's files, and if staging needs the room of the held changes as they are read.
func (s *Session) mayOffer(t *table) bool {
	return t.job != nil && t.replica.Heap() == nil && s.Staging.UsedBytes() < s.Staging.LimitBytes()/2
}

func (s *Session) hasOffers() bool {
	return slices.ContainsFunc(s.tables, func(t *table) bool { return t.offer != nil })
}

// endCopy comes after the commit of a table's copy.
func (s *Session) endCopy(t *table) {
	if t.offer != nil {
		closeHeld(append(t.offer.job.earlier, heldChanges{log: t.offer.held}))
		delete(s.Copies.jobs, t.Target)
		t.offer = nil
	}
	slog.Info("copied table", "subscription", s.Subscription.Name, "table", t.Target.String())
}

// withdrawOffer has the table wait for its copy again, after a commit that has failed.
func (t *table) withdrawOffer() {
	if t.offer != nil {
		t.job = t.offer.job
		t.held = t.offer.held
		t.offer = nil
	}
}

// catchUp puts a copy into the batch, with the held changes that it does not include. The slice must be empty.
func (s *slice) catchUp(ctx context.Context, t *table, c tableCopy, logged *loggedCopy, held []heldChanges) (err error) {
	t.writes |= target.Inserts
	if len(c.adjusted) > 0 {
		side, err := t.adjustments.table(ctx)
		if err != nil {
			return err
		}
		side.replica.Adopt(c.adjusted)
		side.writes |= target.Inserts
		t.spareIfOffered(side)
	}
	var stamp changelog.Stamp
	if t.log != nil {
		stamp, err = t.log.adoptCopy(ctx, t, c, logged)
		t.spareIfOffered(t.log.table)
		if err != nil {
			return err
		}
		if err := s.charge(t.log.table); err != nil {
			return err
		}
	}
	err = s.takeCopy(ctx, t, c.files, stamp)
	t.spareIfOffered(t)
	if err != nil {
		return err
	}
	for _, changes := range held {
		if err := s.replay(ctx, t, changes, c.position); err != nil {
			return err
		}
	}
	return nil
}

// spareIfOffered takes the table itself, or its change log or side table.
func (t *table) spareIfOffered(written *table) {
	if t.offer != nil {
		written.replica.Spare()
	}
}

func (s *slice) replay(ctx context.Context, t *table, held heldChanges, from source.Position) error {
	var log io.Reader = held.log
	if t.offer != nil {
		log = bufio.NewReaderSize(io.NewSectionReader(held.log, 0, math.MaxInt64), lookAheadBytes)
	}
	for in := (transaction{}); ; {
		change, err := s.read(log)
		switch {
		case errors.Is(err, io.EOF):
			return s.apply(ctx)
		case err != nil:
			return err
		case change.Operation == begin:
			in = transactionOf(change)
		case change.Operation == source.Rekey, in.at >= from && in.at < held.until:
			err = s.add(ctx, t, in, change)
		}
		if err == nil && s.full() {
			err = s.apply(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (s *slice) takeCopy(ctx context.Context, t *table, files []iceberg.File, stamp changelog.Stamp) error {
	if !t.KeepsRows {
		return t.replica.Replace(ctx, files)
	}
	// Even without a change, an Iceberg table has to record that it is this subscription's now.
	t.replica.Force()
	to := t.replica.Table()
	defer to.Discard(ctx, files)
	return to.Reader().ScanFiles(ctx, files, iceberg.Deletes{}, to.Columns, func(_ string, _ uint32, r row.Row) error {
		if t.log != nil {
			t.log.note(stamp, nil)
		}
		s.push(t, source.Change{Operation: source.Insert, New: slices.Clone(r)})
		if s.bytes += int64(len(r)); s.full() {
			return s.apply(ctx)
		}
		return nil
	})
}
