package apply

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"serac/replication/internal/live"
	"serac/replication/internal/receiver"
	"serac/replication/internal/requests"
	"serac/replication/source"
)

const (
	// pollPeriod is how often the stream is asked for its position while something waits for it.
	pollPeriod = 20 * time.Millisecond
	// eagerBytes of whole transactions are applied without waiting for the commit. During live reads that is
	// liveEagerBytes, since each step of applying ends their forks, and has the next read complete the open files.
	eagerBytes     = 8 << 20
	liveEagerBytes = 64 << 20
	// syncLinger lets the jobs of several tables share a commit.
	syncLinger = time.Second
)

// loop waits for something to happen, handles that, and then applies and commits what is due.
func (s *Session) loop(ctx context.Context, streamErr <-chan error) error {
	// Jobs may have ended while no session was listening.
	if err := s.collectSyncs(ctx); err != nil {
		return err
	}
	for s.Plan.Until == "" || s.batch.committed < s.Plan.Until {
		if err := s.Requests.SetGoals(ctx, s.Link); err != nil {
			return err
		}
		if s.retryIsDue() {
			return s.endWith(ctx, RetryDue)
		}
		if err := s.advanceVerifier(ctx); err != nil {
			return err
		}
		if err := s.handleEvent(ctx, streamErr); err != nil {
			return err
		}
		if err := s.advance(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) handleEvent(ctx context.Context, streamErr <-chan error) error {
	enoughReceived, timeout := s.prepareToWait()
	// Before the barrier, the tables may not have the shapes that their changes are in.
	liveRequests := s.liveRequests
	if !s.isPastBarrier() {
		liveRequests = nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-streamErr:
		return s.endWithBrokenStream(ctx, err)
	case <-enoughReceived:
	case <-time.After(timeout):
	case request := <-s.Requests.Incoming:
		s.Requests.Add(request)
		if request.Kind == requests.Vacuum {
			s.commitWithin(0) // maintenance starts and ends between two batches
		}
	case request := <-liveRequests:
		return s.serveLiveRead(ctx, request)
	case <-s.Jobs.Syncs.Changed():
		return s.collectSyncs(ctx)
	case <-s.Jobs.Verifier.Changed():
	case <-s.Jobs.Maintenance.Finished():
		if len(s.Requests.Waiting(requests.Vacuum)) > 0 {
			s.commitWithin(0)
		}
	}
	return nil
}

// prepareToWait returns a channel that is signalled once the log has enough to apply, and how long to wait at most.
func (s *Session) prepareToWait() (enoughReceived <-chan struct{}, timeout time.Duration) {
	b := s.batch
	syncs, syncing := s.Jobs.Syncs.Demand()
	timeout = time.Until(s.due)
	jobWaits := syncs.Jobs+s.Jobs.Verifier.Demand().Jobs > 0 || s.verifierNeeds.Commit != ""
	callerWaits := s.Requests.HasGoalAt(source.Present) && syncing == 0
	if jobWaits || callerWaits || s.Plan.Until != "" || !s.isPastBarrier() {
		source.FeedbackOf(s.Link).RequestPosition()
		timeout = min(timeout, pollPeriod)
	}
	for _, due := range []time.Time{s.Plan.Retry.Due, s.verifierNeeds.Wake} {
		if !due.IsZero() {
			timeout = min(timeout, time.Until(due))
		}
	}
	// Nothing can commit before the barrier, even if it is due.
	if !s.isPastBarrier() {
		timeout = pollPeriod
	}
	return b.receiver.Await(min(b.applied+s.eagerBytes(), b.start+s.Subscription.Options.CommitBytes)), timeout
}

// advance applies and commits what has been received, as far as either is called for.
func (s *Session) advance(ctx context.Context) error {
	b := s.batch
	received, err := b.receiver.Received()
	if err != nil {
		return err
	}
	mayCommit := received.Position >= s.Plan.Barrier
	commits := mayCommit && s.commitIsDue(received)
	reachesBarrier := mayCommit && !s.isPastBarrier()
	hasEnough := received.Offset-b.applied >= s.eagerBytes() || s.Storage.Staging.IsFull()
	verifier := s.Jobs.Verifier.Demand()
	isAwaited := verifier.Jobs > 0 && verifier.Earliest <= received.Position
	if !commits && !reachesBarrier && !hasEnough && !isAwaited {
		return nil
	}
	if err := s.applyLog(ctx, received.Offset); err != nil {
		return err
	}
	s.Jobs.Verifier.Applied(received.Position)
	if mayCommit && !s.isPastBarrier() {
		if err := s.commit(ctx, s.Plan.Barrier); err != nil {
			return err
		}
	}
	if commits {
		return s.commit(ctx, received.Position)
	}
	return nil
}

func (s *Session) commitIsDue(received receiver.Mark) bool {
	if !time.Now().Before(s.due) || received.Offset-s.batch.start >= s.Subscription.Options.CommitBytes {
		return true
	}
	if s.Plan.Until != "" && received.Position >= s.Plan.Until {
		return true
	}
	if wanted := s.verifierNeeds.Commit; wanted != "" && wanted <= received.Position {
		return true
	}
	// Jobs need not wait once all of them are ready for a commit, and neither does a serac.sync once there is none.
	if syncs, syncing := s.Jobs.Syncs.Demand(); syncing > 0 {
		if syncs.Jobs > 0 && syncs.Earliest <= received.Position {
			s.commitWithin(syncLinger)
		}
		return syncs.Jobs == syncing && syncs.Latest <= received.Position
	}
	return s.Requests.HasGoalAt(received.Position)
}

// applyLog applies the log up to an offset between transactions. On a backlog it commits along the way.
func (s *Session) applyLog(ctx context.Context, end int64) error {
	b := s.batch
	options := s.Subscription.Options
	s.liveReads.DropForks(ctx)
	overdue := time.Now().Add(options.CommitInterval)
	for {
		next, found, err := b.applyUntilBegin(ctx, end)
		if err != nil || !found {
			return err
		}
		switch {
		case next < s.Plan.Barrier:
		case !s.isPastBarrier():
			err = s.commit(ctx, s.Plan.Barrier)
		case b.applied-b.start >= options.CommitBytes || time.Now().After(overdue):
			err = s.commit(ctx, next)
			overdue = s.due
		}
		if err != nil {
			return err
		}
	}
}

// isPastBarrier reports whether the session has committed at Plan.Barrier, and so may commit anywhere.
func (s *Session) isPastBarrier() bool { return s.batch.committed >= s.Plan.Barrier }

func (s *Session) eagerBytes() int64 {
	if s.liveReads.IsBeingRead() {
		return liveEagerBytes
	}
	return eagerBytes
}

func (s *Session) commitWithin(delay time.Duration) {
	if soon := time.Now().Add(delay); soon.Before(s.due) {
		s.due = soon
	}
}

func (s *Session) serveLiveRead(ctx context.Context, request live.Request) error {
	s.liveReads.NoteRequest()
	if err := s.advance(ctx); err != nil {
		return err
	}
	return s.liveReads.Serve(ctx, request, s.batch.applied, s.batch.committed)
}

// endWith first commits what has been received, or else the other tables would get nowhere while one keeps ending
// their sessions.
func (s *Session) endWith(ctx context.Context, reason error) error {
	s.commitWithin(0)
	return cmp.Or(s.advance(ctx), reason)
}

// endWithBrokenStream first commits what has arrived whole, or else a connection that breaks more often than batches
// are due would get nowhere.
func (s *Session) endWithBrokenStream(ctx context.Context, cause error) error {
	s.commitWithin(0)
	err := s.advance(ctx)
	if (source.NeedsReview(err) || errors.Is(err, TableLeft)) && !source.NeedsReview(cause) {
		return err
	}
	if err != nil {
		slog.Debug("dropping the batch of a broken stream", "subscription", s.Subscription.Name, "error", err)
	}
	return cause
}

// commit commits the batch at a position, and then does what has to come between two batches.
func (s *Session) commit(ctx context.Context, position source.Position) (err error) {
	if err := s.batch.commit(ctx, position); err != nil {
		return err
	}
	s.due = time.Now().Add(s.Subscription.Options.CommitInterval)
	s.Observers.Committed()
	if s.Plan.ReachedReview != nil && position >= s.Plan.Reviewed {
		if err := s.Plan.ReachedReview(ctx); err != nil {
			return err
		}
		s.Plan.ReachedReview = nil
	}
	tables := s.batch.tables
	// A serac.sync also waits for the tables that are about to be tried again.
	if !s.retryIsDue() {
		s.Requests.AnswerSyncs(position, tables.Behind())
	}
	if tables.AnyIsLast() {
		return TableLeft
	}
	if err := s.Jobs.Verifier.Committed(position); err != nil {
		return err
	}
	// A busy table has no uncommitted change at any other moment.
	if s.verifierNeeds, err = s.Jobs.Verifier.Advance(ctx, s.Requests.Waiting(requests.Verify), position); err != nil {
		return err
	}
	return s.Jobs.Maintenance.Step(ctx, tables, s.Requests, s.Observers.Failed)
}
