package tablesync

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"

	"serac/iceberg/warehouse"
	"serac/internal/task"
	"serac/replication/internal/receiver"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/replication/tablesync/internal/held"
)

// This file has what a session does with its syncs, from the first held change to the commit.

const (
	// mostHeldBytes of changes wait in memory, for all tables together.
	mostHeldBytes = 32 << 20
	// concurrentSpills hides an object store's latency.
	concurrentSpills = 8
)

// Hold puts a change aside until its table is ready.
func (s *Syncs) Hold(ctx context.Context, in receiver.Transaction, change source.Change) error {
	log := s.byNumber[change.Table].held
	s.heldBytes -= log.MemoryBytes()
	log.Add(in, change)
	s.heldBytes += log.MemoryBytes()
	if s.heldBytes < mostHeldBytes {
		return nil
	}
	return s.spill(ctx)
}

func (s *Syncs) spill(ctx context.Context) error {
	group := task.NewGroup()
	group.SetLimit(concurrentSpills)
	for _, one := range s.byName {
		if one.held.MemoryBytes() > 0 {
			one.hasPieces = true
			group.Go(func() error { return one.held.Spill(ctx) })
		}
	}
	s.heldBytes = 0
	return group.Wait()
}

// Collect notes the jobs that have ended, and returns those that have failed.
func (s *Syncs) Collect() (failures Failures) {
	for _, one := range s.byNumber {
		if one == nil || one.state != working {
			continue
		}
		switch ended, err := one.work.Result(); {
		case !ended:
		case err != nil:
			one.state = idle
			failures = append(failures, Failure{Target: one.table.Target, Err: err})
		default:
			one.state = done
		}
	}
	return failures
}

// Demand returns the positions at which jobs need a commit, and how many tables have a job.
func (s *Syncs) Demand() (d Demand, tables int) {
	d = s.commits.demand()
	for _, one := range s.byName {
		if one.state != idle {
			tables++
		}
		if one.state == done {
			d.add(one.work.result.Position)
		}
	}
	return d, tables
}

// AddTo ends the held changes of a batch at a position. It puts into the batch the results that the position has caught
// up with, each with the held changes that it lacks. The slice must be empty.
func (s *Syncs) AddTo(ctx context.Context, slice *replica.Slice, position source.Position) error {
	if err := s.spill(ctx); err != nil {
		return err
	}
	for _, one := range s.byNumber {
		if one == nil {
			continue
		}
		one.held.Seal(position)
		if one.state != done || one.work.result.Position > position {
			continue
		}
		one.state = inBatch
		if err := one.addTo(ctx, slice); err != nil {
			// The next session's job starts from the table as it is then.
			one.state = idle
			return err
		}
	}
	return nil
}

func (one *tableSync) addTo(ctx context.Context, slice *replica.Slice) error {
	result := one.work.result
	if err := one.table.AddResult(ctx, result); err != nil {
		return err
	}
	err := one.held.PlayBatch(ctx, held.Playback{
		Table: one.table.Source,
		From:  result.Position,
		Until: source.Present,
		Take: func(in receiver.Transaction, change source.Change) error {
			return slice.AddOwn(ctx, one.table, in, change)
		},
	})
	if err != nil {
		return err
	}
	return slice.Apply(ctx)
}

// Record lists the batch's held changes, in its transaction of the catalog. From then on, the files of a result in the
// batch may be its table's.
func (s *Syncs) Record(tx *sql.Tx) error {
	for _, one := range s.byName {
		one.mayBeCommitted = one.mayBeCommitted || one.state == inBatch
		objects, first := one.held.Uncommitted()
		for i, object := range objects {
			body, err := json.Marshal(object)
			if err != nil {
				return err
			}
			piece := subscription.Piece{Sync: one.id, Kind: subscription.HeldPiece, Number: first + i, Body: body}
			if err := subscription.SavePiece(tx, s.subscription, piece); err != nil {
				return err
			}
		}
	}
	return nil
}

// Committed follows a batch that has ended at a position.
func (s *Syncs) Committed(ctx context.Context, position source.Position) {
	for number, one := range s.byNumber {
		if one == nil {
			continue
		}
		one.held.Committed()
		if one.state != inBatch {
			continue
		}
		one.work.release(s.runner.Context(), true)
		if one.hasPieces || one.work.hasSaved {
			s.deleteSync(ctx, one.id)
		}
		delete(s.byName, one.table.Target)
		s.byNumber[number] = nil
		slog.Info(one.work.outcome, "subscription", s.name, "table", one.table.Target.String(),
			"rows_repaired", one.work.result.Repaired)
	}
	s.commits.reach(position)
}

// EndSession takes the error that has ended it, and gives up the results that this casts doubt on.
func (s *Syncs) EndSession(cause error) {
	_, isStale := errors.AsType[*source.Stale](cause)
	for _, one := range s.byName {
		// The lost file may be one of the result's own.
		if one.state == inBatch && (isStale || warehouse.IsLost(cause)) {
			one.state = idle
		}
	}
	s.byNumber = nil
	s.dropIf(func(one *tableSync) bool { return one.state == idle })
}
