package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"serac/internal/task"

	"serac/iceberg"
	"serac/replication/internal/fold"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// concurrentTables finish their files at the same time, which hides an object store's latency.
const concurrentTables = 8

// commit publishes the batch, which must hold exactly the transactions that the position includes. The
// source hears of it last, so a crash at any step either replays the batch or finds it complete.
func (s *Session) commit(ctx context.Context, position source.Position) error {
	if err := s.slice.apply(ctx); err != nil {
		return err
	}
	fingerprints, err := source.Recheck(ctx, s.Link, position)
	if err != nil {
		return err
	}
	if err := s.checkPointers(ctx); err != nil {
		return err
	}
	copied, err := s.adoptCopies(ctx, position)
	if err != nil {
		return err
	}
	for _, t := range s.tables {
		if t.reshaped && t.held == nil {
			t.replica.Force()
			t.reshaped, t.writes = false, t.writes|target.Reshapes
		}
		if err := t.checkPrivileges(ctx, t.writes); err != nil {
			return err
		}
	}
	changed, changes, err := s.finishFiles(ctx, position)
	if err != nil {
		return fmt.Errorf("write the batch that ends at %s: %w", position, err)
	}
	s.noteFingerprints(fingerprints)
	records := s.takeRecords(copied)
	// A session's first commit always publishes: the last one may have ended before its position file.
	if len(changes)+len(records) > 0 || position != s.committed || !s.published {
		if err := s.publish(ctx, position, changed, changes, records); err != nil {
			return fmt.Errorf("commit the batch that ends at %s: %w", position, err)
		}
		source.FeedbackOf(s.Link).Acknowledge(position)
	}
	for number := range copied {
		s.endCopy(s.tables[number])
	}
	s.committed, s.published, s.batchStart = position, true, s.applied
	s.due = time.Now().Add(s.Subscription.Options.CommitInterval)
	s.receiver.committed(s.applied)
	s.Progress.change(func(r *Report) { r.CommittedAt, r.Changes, s.batchChanges = time.Now(), r.Changes+s.batchChanges, 0 })
	s.Healthy()
	if s.ReachedReview != nil && position >= s.Reviewed {
		if err := s.ReachedReview(ctx); err != nil {
			return err
		}
		s.ReachedReview = nil
	}
	// A serac.sync is also about the tables that are about to be tried again.
	if !s.retryIsDue() {
		s.Syncs.answer(position, s.unsettled())
	}
	if slices.ContainsFunc(s.tables, func(t *table) bool { return t.Last }) {
		return TableLeft
	}
	if err := s.compareAt(ctx, position); err != nil {
		return err
	}
	return s.maintain(ctx)
}

// unsettled names the tables that wait for a copy, or that the next session has yet to let go.
func (s *Session) unsettled() (names []iceberg.Name) {
	for _, t := range s.tables {
		if t.held != nil || t.Last {
			names = append(names, t.Target)
		}
	}
	return names
}

// noteFingerprints has the next commit save them.
func (s *Session) noteFingerprints(fingerprints map[int]json.RawMessage) {
	for number, fingerprint := range fingerprints {
		s.tables[number].Source.Fingerprint, s.tables[number].edited = fingerprint, true
	}
}

// takeRecords returns those that the batch has to save. A table that waits for its copy keeps the one that it had.
func (s *Session) takeRecords(copied map[int]bool) (records []subscription.Table) {
	for number, t := range s.tables {
		if t.Now.Until != "" {
			t.NeedCopy()
		} else if t.Last {
			t.Unpublish()
		}
		if t.edited && t.held == nil || copied[number] {
			records, t.edited = append(records, t.Table), false
		}
	}
	return records
}

// checkPointers notices another program's commit to a table, even to one that this batch leaves alone.
func (s *Session) checkPointers(ctx context.Context) error {
	view, err := s.Catalog.State(ctx)
	for i := 0; i < len(s.tables) && err == nil; i++ {
		if replica := s.tables[i].replica; replica.Heap() == nil && !view.IsCurrent(replica.Table()) {
			err = fmt.Errorf("table %q: %w", s.tables[i].Target, iceberg.ErrConflict)
		}
	}
	return err
}

// finishFiles returns a change for each table that needs a snapshot.
func (s *Session) finishFiles(ctx context.Context, position source.Position) (changed []*table, changes []iceberg.Change, err error) {
	tables := s.written()
	finished := make([]*iceberg.Change, len(tables))
	group := task.NewGroup()
	group.SetLimit(concurrentTables)
	for i, t := range tables {
		if t.finish != nil {
			group.Go(func() (err error) {
				finished[i], err = t.finish(ctx)
				return err
			})
			continue
		} else if t.writes == 0 {
			continue
		}
		t.writes = 0
		if missed := t.replica.Missed(); missed != (fold.Missed{}) {
			s.Progress.change(func(r *Report) {
				r.MissedUpdates, r.MissedDeletes = r.MissedUpdates+missed.Updates, r.MissedDeletes+missed.Deletes
			})
			slog.Info("skipped changes to rows that a partial replica lacks", "subscription", s.Subscription.Name,
				"table", t.Target.String(), "changes", missed.Updates+missed.Deletes)
		}
		group.Go(func() (err error) {
			finished[i], err = t.replica.Finish(ctx)
			return err
		})
	}
	err = group.Wait()
	s.slice.release()
	committedAt := s.nextCommitTime()
	for i, change := range finished {
		switch {
		case change == nil:
		case err != nil && s.hasOffers():
			// Some of the files may be a copy's. A sweep finds the others.
		case err != nil:
			change.Table.Discard(ctx, slices.Concat(change.Data, change.Deletes))
		default:
			own := change.Properties
			change.Properties = map[string]string{
				subscription.NameProperty: s.Subscription.Name, subscription.IDProperty: s.Subscription.ID,
				subscription.PositionProperty: string(position), iceberg.CommitTimeProperty: committedAt,
			}
			if tables[i].Source.Partial {
				change.Properties[subscription.PartialProperty] = "true"
			}
			maps.Copy(change.Properties, own)
			changed, changes = append(changed, tables[i]), append(changes, *change)
		}
	}
	return changed, changes, err
}

// nextCommitTime gives each batch a later time than the one before, whatever the clock does.
func (s *Session) nextCommitTime() string {
	for i := 0; i < len(s.tables) && !s.published; i++ {
		if last, err := time.Parse(time.RFC3339Nano, s.tables[i].replica.Table().Property(iceberg.CommitTimeProperty)); err == nil {
			s.commitMicros = max(s.commitMicros, last.UnixMicro())
		}
	}
	s.commitMicros = max(s.commitMicros+1, time.Now().UnixMicro())
	return time.UnixMicro(s.commitMicros).UTC().Format(time.RFC3339Nano)
}
