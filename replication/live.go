package replication

import (
	"context"
	"errors"
	"time"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication/internal/live"
)

const (
	// liveTimeout is how long a query waits for a subscription's snapshot, before it reads the last batch.
	liveTimeout = 10 * time.Second
	livePeriod  = 20 * time.Millisecond
)

// LiveTable is a committed version of a table, and what its subscription has received since.
type LiveTable struct {
	live.Table
	// Hold keeps its files, beyond the end of the LiveRead, until release is called.
	Hold func() (release func())
}

// LiveRead sees each subscription at one position, which its first use fixes. It is not safe for concurrent use.
type LiveRead struct {
	requests *Requests
	// bySubscription is by id.
	bySubscription map[string]liveAnswer
	warnings       map[iceberg.Name]*pgerror.Error
}

// liveAnswer has a snapshot, or else whyNot, which completes a sentence about the subscription.
type liveAnswer struct {
	snapshot *live.Snapshot
	whyNot   string
}

// NewLiveRead asks for nothing yet. It must be closed.
func (r *Requests) NewLiveRead() *LiveRead {
	return &LiveRead{requests: r, bySubscription: map[string]liveAnswer{}, warnings: map[iceberg.Name]*pgerror.Error{}}
}

// Table returns nil if the table has to be read as it was committed.
func (r *LiveRead) Table(ctx context.Context, name iceberg.Name) (*LiveTable, error) {
	feed, _, err := r.requests.claims.FeedOf(ctx, name)
	if err != nil || feed == nil {
		return nil, err
	}
	answer, asked := r.bySubscription[feed.ID]
	if !asked {
		if answer, err = r.requests.askLive(ctx, feed.Subscription); err != nil {
			return nil, err
		}
		r.bySubscription[feed.ID] = answer
	}
	if answer.snapshot != nil {
		if table, has := answer.snapshot.Tables[name]; has {
			return &LiveTable{Table: table, Hold: func() func() { return answer.snapshot.Hold().Release }}, nil
		}
		answer.whyNot = "was not streaming it"
	}
	r.warnings[name] = pgerror.New(pgerror.GeneralWarning, "table %q is read at its last batch: subscription %q %s",
		name, feed.Subscription, answer.whyNot).
		WithHint("serac.subscriptions has its state and its last error.")
	return nil, nil
}

// Warning returns nil unless a subscribed table could not be read live.
func (r *LiveRead) Warning(name iceberg.Name) *pgerror.Error { return r.warnings[name] }

// Close lets go of the snapshots.
func (r *LiveRead) Close() {
	for _, answer := range r.bySubscription {
		answer.snapshot.Release()
	}
}

// askLive waits out a change of sessions, but no fault.
func (r *Requests) askLive(ctx context.Context, name string) (liveAnswer, error) {
	waiting, cancel := context.WithTimeout(ctx, liveTimeout)
	defer cancel()
	for {
		answer, err := r.askLiveOnce(waiting, name)
		switch {
		case answer.snapshot != nil:
			return answer, nil
		case waiting.Err() != nil:
			return liveAnswer{whyNot: "is busy"}, ctx.Err()
		case answer.whyNot != "" || err != nil:
			return answer, err
		}
		time.Sleep(livePeriod)
	}
}

// askLiveOnce returns nothing while the subscription is between two sessions or two workers.
func (r *Requests) askLiveOnce(ctx context.Context, name string) (liveAnswer, error) {
	w := r.launcher.worker(name)
	if w == nil {
		return r.explainAbsence(ctx, name)
	}
	snapshot, err := r.launcher.status(w.ID).Live.Snapshot(ctx)
	if err == nil || errors.Is(err, live.ErrNoSession) && !w.Health().HasFault() {
		return liveAnswer{snapshot: snapshot}, nil
	}
	return liveAnswer{whyNot: err.Error()}, nil
}

// explainAbsence returns nothing if a command was only restarting the worker.
func (r *Requests) explainAbsence(ctx context.Context, name string) (liveAnswer, error) {
	_, sub, unlock, err := r.locks.lock(ctx, name)
	if err != nil {
		return liveAnswer{}, err
	}
	defer unlock()
	switch {
	case sub == nil || !sub.Enabled:
		return liveAnswer{whyNot: "is not enabled"}, nil
	case r.launcher.worker(name) == nil:
		return liveAnswer{}, pgerror.New(pgerror.ObjectNotInPrerequisiteState,
			"subscription %q is not running on this server, which has none of its staged changes", name).
			WithHint("Connect to the server that runs it, or SET serac.live_reads = off.")
	default:
		return liveAnswer{}, nil
	}
}
