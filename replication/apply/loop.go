package apply

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"serac/replication/source"
)

const (
	// hurryPeriod is how often the stream is asked for its position while something waits for it.
	hurryPeriod = 20 * time.Millisecond
	// copyLinger lets the copies of small tables share a commit.
	copyLinger = time.Second
)

func (s *Session) work(ctx context.Context, streamErr <-chan error) error {
	// Copies may have ended while no session was listening.
	if err := s.collect(ctx); err != nil {
		return err
	}
	for s.Until == "" || s.committed < s.Until {
		// A request may have come between sessions.
		if err := s.Syncs.aim(ctx, s.Link); err != nil {
			return err
		}
		if s.retryIsDue() {
			return s.endWith(ctx, RetryDue)
		}
		s.startVerification(ctx)
		s.receiver.copying.Store(s.isCopying())
		plenty, pause := s.receiver.await(min(s.applied+s.eagerness(), s.batchStart+s.Subscription.Options.CommitBytes)), time.Until(s.due)
		if len(s.copies) > 0 || s.Until != "" || s.committed < s.NotBefore || s.Syncs.pending() && s.uncopied == 0 {
			source.FeedbackOf(s.Link).Hurry()
			pause = min(pause, hurryPeriod)
		}
		if s.mayRetry() && !s.Retry.Due.IsZero() {
			pause = min(pause, time.Until(s.Retry.Due))
		}
		// What is due cannot commit yet.
		if s.paused {
			plenty, pause = nil, time.Second
		} else if s.committed < s.NotBefore {
			pause = hurryPeriod
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-streamErr:
			// What has arrived whole is as good as ever. Without this, a connection that breaks more often
			// than batches commit would never get anywhere.
			s.due = time.Now()
			if failure := s.advance(ctx); isAboutTables(failure) && !isAboutTables(err) {
				return failure
			} else if failure != nil {
				slog.Debug("dropping the batch of a broken stream", "subscription", s.Subscription.Name, "error", failure)
			}
			return err
		case <-s.Copies.finished:
			if err := s.collect(ctx); err != nil {
				return err
			}
		case request := <-s.Syncs.Requests:
			if s.Syncs.Add(request); request.Vacuum != nil {
				s.due = time.Now()
			}
		case c := <-s.choresDone:
			if s.finishedChores = append(s.finishedChores, c); s.Syncs.wantVacuum() {
				s.due = time.Now()
			}
		case v := <-s.verified:
			if err := s.takeVerification(ctx, v); err != nil {
				return err
			}
		case request := <-s.liveRequests():
			if err := s.serveLive(ctx, request); err != nil {
				return err
			}
		case <-plenty:
		case <-time.After(pause):
		}
		if err := s.advance(ctx); err != nil {
			return err
		}
	}
	return nil
}

// isCopying reports whether held changes will be freed even if nothing more is received.
func (s *Session) isCopying() bool {
	received, _ := s.receiver.received()
	return len(s.copies) < s.uncopied || slices.ContainsFunc(s.copies, func(c tableCopy) bool { return max(c.position, s.NotBefore) <= received.position })
}

// isAboutTables reports whether an error calls for another plan.
func isAboutTables(err error) bool {
	_, stale := errors.AsType[*source.Stale](err)
	return stale || errors.Is(err, source.ErrChanged) || errors.Is(err, TableLeft)
}

// collect takes the copies that have been read, for the next commit at or past their position. It ends the session
// if any has failed, so that the next goes on without that table.
func (s *Session) collect(ctx context.Context) error {
	var failures CopyFailures
	for number, t := range s.tables {
		if t.job == nil || t.collected {
			continue
		}
		select {
		case <-t.job.done:
		default:
			continue
		}
		t.collected = true
		if t.job.err != nil {
			t.spoiled = true
			failures = append(failures, CopyFailure{t.Target, t.job.err})
			continue
		}
		c := t.job.tableCopy
		c.number = number
		s.copies = append(s.copies, c)
		if linger := time.Now().Add(copyLinger); linger.Before(s.due) {
			s.due = linger
		}
	}
	if failures != nil {
		return s.endWith(ctx, failures)
	}
	return nil
}

// advance applies and commits what has been received, as far as either is called for.
func (s *Session) advance(ctx context.Context) error {
	received, err := s.receiver.received()
	if err != nil || s.paused {
		return err
	}
	commit := !time.Now().Before(s.due) || received.offset-s.batchStart >= s.Subscription.Options.CommitBytes || s.awaited(received.position)
	settles := s.committed < s.NotBefore && received.position >= s.NotBefore
	if commit = commit && received.position >= s.NotBefore; !commit && !settles && received.offset-s.applied < s.eagerness() && !s.Staging.IsFull() {
		return nil
	}
	if err = s.applyLog(ctx, received.offset); err == nil && settles && s.committed < s.NotBefore {
		err = s.commit(ctx, s.NotBefore)
	}
	if err != nil || !commit {
		return err
	}
	return s.commit(ctx, received.position)
}

// awaited reports whether a commit at the position would end the last copy or the session, or answer a sync.
func (s *Session) awaited(position source.Position) bool {
	if s.Until != "" && position >= s.Until {
		return true
	}
	for _, c := range s.copies {
		if c.position > position {
			return false
		}
	}
	return len(s.copies) == s.uncopied && (s.uncopied > 0 || s.Syncs.reached(position))
}

// applyLog applies the log up to an offset between transactions. On a backlog it commits along the way.
func (s *Session) applyLog(ctx context.Context, end int64) error {
	options := s.Subscription.Options
	s.dropOverlay(ctx)
	for in, overdue := (transaction{}), time.Now().Add(options.CommitInterval); s.applied < end; {
		change, err := s.slice.read(s.receiver.log)
		if err != nil {
			return err
		}
		switch {
		case change.Operation == begin:
			switch in = transactionOf(change); {
			case in.at < s.NotBefore:
			case s.committed < s.NotBefore:
				err = s.commit(ctx, s.NotBefore)
			case s.applied-s.batchStart >= options.CommitBytes || time.Now().After(overdue):
				err = s.commit(ctx, in.at)
				overdue = s.due
			}
		case s.tables[change.Table].held != nil:
			err = s.slice.hold(s.tables[change.Table], in, change)
		default:
			err = s.slice.add(ctx, s.tables[change.Table], in, change)
			if change.Operation <= source.Truncate {
				s.batchChanges++
			}
		}
		if s.applied += recordBytes(change); err == nil && (s.slice.full() || s.applied == end) {
			err = s.slice.apply(ctx)
			s.receiver.consumed.Store(s.applied)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
