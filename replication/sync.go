package replication

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/subscription"
)

// While a caller waits out a passing fault, the pauses between attempts grow, and it gets a notice now and then.
const (
	firstSyncRetry, longestSyncRetry = 250 * time.Millisecond, 5 * time.Second
	noticePeriod                     = 30 * time.Second
	// progressPeriod is how often a caller hears what it is waiting for.
	progressPeriod = 10 * time.Second
)

var errWorkerStopped = errors.New("the worker was stopped")

// Sync returns once every copy, and all that the source has committed by now, is in Iceberg.
func (l *Launcher) Sync(ctx context.Context, name string, notify pgerror.Notify) error {
	if err := l.ask(ctx, name, apply.SyncRequest{}, notify); err != nil {
		return err
	}
	return l.reportTables(ctx, name, notify)
}

// ask waits out passing faults until a subscription's worker has answered a request.
func (l *Launcher) ask(ctx context.Context, name string, request apply.SyncRequest, notify pgerror.Notify) error {
	for reported, pause := (time.Time{}), firstSyncRetry; ; pause = min(pause*3/2, longestSyncRetry) {
		sub, err := l.loadEnabled(ctx, name)
		if err == nil {
			err = l.askOnce(ctx, sub, request, notify)
		} else if l.member == nil {
			return err // only a catalog that is across a network is worth waiting for
		}
		switch {
		case errors.Is(err, errWorkerStopped):
			continue
		case err == nil || ctx.Err() != nil || classify(err) != passing:
			return err
		case time.Since(reported) > noticePeriod:
			reported = time.Now()
			notify(pgerror.Notice, pgerror.New(pgerror.SuccessfulCompletion, "still trying: %v", err))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (l *Launcher) askOnce(ctx context.Context, sub *subscription.Subscription, request apply.SyncRequest, notify pgerror.Notify) error {
	switch w := l.worker(sub.Name); {
	case w != nil:
		return w.ask(ctx, request, notify)
	case l.member != nil:
		return l.forward(ctx, sub, request, notify)
	default:
		return errWorkerStopped
	}
}

func (l *Launcher) loadEnabled(ctx context.Context, name string) (*subscription.Subscription, error) {
	_, sub, unlock, err := l.lock(ctx, name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	switch {
	case sub == nil:
		return nil, noSuchSubscription(name)
	case !sub.Enabled:
		return nil, pgerror.New(pgerror.ObjectNotInPrerequisiteState, "subscription %q is disabled", name).
			WithHint("Run ALTER SUBSCRIPTION … ENABLE first.")
	default:
		return sub, nil
	}
}

// reportTables tells of the tables that a sync has not brought up to date, and fails if one has stopped.
func (l *Launcher) reportTables(ctx context.Context, name string, notify pgerror.Notify) error {
	sub, err := l.storage.Records.Load(ctx, name)
	if sub == nil {
		return err
	}
	for _, warning := range l.status(sub.ID).takeWarnings() {
		notify(pgerror.Warning, warning)
	}
	for _, table := range sub.LeftOut {
		notify(pgerror.Warning, table.Warning())
	}
	for i := range sub.Tables {
		switch table := sub.Tables[i]; {
		case table.State == subscription.Unpublished:
			notify(pgerror.Warning, unpublishedWarning(table.Target))
		case table.Problem != nil && err == nil:
			err = table.Problem
		case table.Problem != nil:
			notify(pgerror.Warning, table.Problem)
		case table.Differs:
			notify(pgerror.Warning, table.Trouble())
		}
	}
	return err
}

func describeProgress(report apply.Report) string {
	var running []string
	for _, name := range slices.SortedFunc(maps.Keys(report.Copies), iceberg.Name.Compare) {
		c := report.Copies[name]
		text := fmt.Sprintf("%q, %d rows", name, c.Rows)
		if left, known := c.TimeLeft(); known {
			fraction, _ := c.Fraction()
			text += fmt.Sprintf(", %.0f%%, about %s left", 100*fraction, left.Round(time.Second))
		}
		if c.WaitingFor != "" {
			text += ", waiting for " + c.WaitingFor
		}
		if !c.Done && (!c.Queued || running == nil) {
			running = append(running, text)
		}
	}
	switch {
	case running != nil:
		return "still copying " + strings.Join(running, "; ")
	case report.WaitingFor != "":
		return "still waiting for " + report.WaitingFor
	case !report.Connected:
		return "still connecting"
	default:
		return fmt.Sprintf("still waiting for the publisher or for a batch: received up to %s, with %d kB staged and a lag of %s", report.Received, report.StagedBytes>>10, report.Lag.Round(time.Second))
	}
}

func (w *worker) ask(ctx context.Context, request apply.SyncRequest, notify pgerror.Notify) error {
	progress := time.NewTicker(progressPeriod)
	defer progress.Stop()
	request.Abandoned, request.Answer = ctx.Done(), make(chan error, 1)
	for requests := w.syncs.Requests; ; {
		select {
		case requests <- request:
			requests = nil
		case <-progress.C:
			if request.Vacuum == nil {
				notify(pgerror.Notice, pgerror.New(pgerror.SuccessfulCompletion, "%s", describeProgress(w.status.progress.Report())))
			}
		case err := <-request.Answer:
			return err
		case <-w.done:
			if len(request.Answer) > 0 {
				return <-request.Answer
			}
			return errWorkerStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
