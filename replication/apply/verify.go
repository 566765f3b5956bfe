package apply

import (
	"context"
	"errors"
	"log/slog"

	"serac/iceberg/warehouse"
	"serac/replication/internal/fault"
	"serac/replication/internal/requests"
	"serac/replication/source"
	"serac/replication/tablesync"
)

// advanceVerification does what a serac.verify needs from the session, if there is one.
func (s *Session) advanceVerification(ctx context.Context) error {
	v := s.Jobs.Verification
	for {
		v.Serve(s.Requests.Waiting(requests.Verify))
		step := v.Step(s.batch.tables)
		s.paused = step == tablesync.TakingSnapshot
		switch {
		case step == tablesync.NeedsSnapshot && s.isPastBarrier():
			v.TakeSnapshot(s.Link)
			s.paused = true
			return nil
		case step == tablesync.NeedsCommit:
			s.Plan.Barrier = v.Position()
			// An idle source may still be at the last commit.
			return s.compareIfReached()
		case step == tablesync.Done && s.isPastBarrier():
			if err := s.concludeVerification(ctx); err != nil {
				return err
			}
		default:
			return nil
		}
	}
}

// compareIfReached starts a verification's comparisons if the last commit is at its snapshot.
func (s *Session) compareIfReached() error {
	v := s.Jobs.Verification
	if s.paused || v.Step(s.batch.tables) != tablesync.NeedsCommit || v.Position() != s.batch.committed {
		return nil
	}
	return v.Compare(s.batch.tables)
}

// concludeVerification answers the request, unless a table has to be compared again.
func (s *Session) concludeVerification(ctx context.Context) error {
	v := s.Jobs.Verification
	verdicts, failure := v.Result(s.batch.tables)
	// A table that has changed meanwhile may have a wrong verdict. The next session compares that one again.
	if _, err := source.Recheck(ctx, s.Link, source.Present); err != nil {
		return err
	}
	switch {
	case errors.Is(failure, source.ErrSnapshotOutdated):
		return nil
	case errors.Is(failure, source.ErrNeedsText), warehouse.IsLost(failure), warehouse.IsForbidden(failure):
		// The worker mends the cause or stops the table, and the next session goes on.
		return failure
	case failure != nil && fault.Classify(failure) == fault.Transient:
		slog.Warn("a comparison will be tried again", "subscription", s.Subscription.Name, "error", failure)
		v.RetryLater()
		return nil
	}
	// Queries on a table that differs get a warning, so that is committed before the answer.
	tables := s.batch.tables.ByName()
	for _, verdict := range verdicts {
		if tables[verdict.Target].SetDiffers(!verdict.Matches) {
			s.commitWithin(0)
		}
	}
	if err := s.advance(ctx); err != nil {
		return err
	}
	s.Requests.Answer(v.Request(), requests.Answer{Verdicts: verdicts, Err: failure})
	v.Clear()
	return nil
}
