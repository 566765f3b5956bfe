package replication

import (
	"context"
	"errors"
	"time"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication/apply"
)

const (
	// livePatience is how long a live read waits for a subscription, before it makes do with the last batch.
	livePatience = 10 * time.Second
	livePeriod   = 20 * time.Millisecond
)

var errBusy = errors.New("is busy")

// LiveTable is a committed version of a table, and what its subscription has received since.
type LiveTable struct {
	apply.LiveTable
	// Hold keeps its files, beyond the end of the LiveRead, until release is called.
	Hold func() (release func())
}

// LiveRead sees each subscription at one position, which its first use fixes. It is not safe for concurrent use.
type LiveRead struct {
	launcher *Launcher
	// bySubscription is by id.
	bySubscription map[string]liveAnswer
	warnings       map[iceberg.Name]*pgerror.Error
}

// liveAnswer has a view, or else the end of a sentence on why the subscription has given none.
type liveAnswer struct {
	view   *apply.View
	excuse error
}

// NewLiveRead asks for nothing yet. It must be closed.
func (l *Launcher) NewLiveRead() *LiveRead {
	return &LiveRead{launcher: l, bySubscription: map[string]liveAnswer{}, warnings: map[iceberg.Name]*pgerror.Error{}}
}

// Table returns nil if the table has to be read as it was committed.
func (r *LiveRead) Table(ctx context.Context, name iceberg.Name) (*LiveTable, error) {
	feed, _, err := r.launcher.feedOf(ctx, name)
	if err != nil || feed == nil {
		return nil, err
	}
	answer, asked := r.bySubscription[feed.ID]
	if !asked {
		if answer, err = r.launcher.askLive(ctx, feed.Subscription); err != nil {
			return nil, err
		}
		r.bySubscription[feed.ID] = answer
	}
	if answer.view != nil {
		if table, has := answer.view.Tables[name]; has {
			return &LiveTable{table, func() func() { return answer.view.Hold().Release }}, nil
		}
		answer.excuse = errors.New("was not streaming it")
	}
	r.warnings[name] = pgerror.New(pgerror.GeneralWarning, "table %q is read at its last batch: subscription %q %v", name, feed.Subscription, answer.excuse).
		WithHint("serac.subscriptions has its state and its last error.")
	return nil, nil
}

// Warning returns nil unless a subscribed table could not be read live.
func (r *LiveRead) Warning(name iceberg.Name) *pgerror.Error { return r.warnings[name] }

// Close lets go of the views.
func (r *LiveRead) Close() {
	for _, answer := range r.bySubscription {
		answer.view.Release()
	}
}

// askLive waits out a change of sessions, but no fault.
func (l *Launcher) askLive(ctx context.Context, name string) (liveAnswer, error) {
	waiting, cancel := context.WithTimeout(ctx, livePatience)
	defer cancel()
	for ; waiting.Err() == nil; time.Sleep(livePeriod) {
		w := l.worker(name)
		if w == nil {
			if answer, err := l.explainAbsence(waiting, name); waiting.Err() == nil && (err != nil || answer.excuse != nil) {
				return answer, err
			}
			continue
		}
		view, err := w.status.progress.View(waiting)
		health := w.health.Load()
		if restarting := errors.Is(err, apply.ErrNoSession) && health.lasting == nil && health.passing == nil; view != nil || !restarting && waiting.Err() == nil {
			return liveAnswer{view, err}, nil
		}
	}
	return liveAnswer{excuse: errBusy}, ctx.Err()
}

// explainAbsence returns nothing if a command was only restarting the worker.
func (l *Launcher) explainAbsence(ctx context.Context, name string) (liveAnswer, error) {
	_, sub, unlock, err := l.lock(ctx, name)
	if err != nil {
		return liveAnswer{}, err
	}
	defer unlock()
	switch {
	case sub == nil || !sub.Enabled:
		return liveAnswer{excuse: errors.New("is not enabled")}, nil
	case l.worker(name) == nil:
		return liveAnswer{}, pgerror.New(pgerror.ObjectNotInPrerequisiteState, "subscription %q is not running on this server, which has none of its staged changes", name).
			WithHint("Connect to the server that runs it, or SET serac.live_reads = off.")
	default:
		return liveAnswer{}, nil
	}
}
