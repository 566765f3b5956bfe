package replication

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/source"
)

// longestCopyRetry is longer than a session's, since each attempt also has the other tables reconnect.
const longestCopyRetry = time.Minute

// failedCopy is a table that stays out of the sessions until its next attempt. The stream then holds no changes for
// it, so a copy that keeps failing costs the other tables no room in staging. A new worker tries it at once.
type failedCopy struct {
	report *pgerror.Error
	kind   fault
	// count is how many attempts in a row have failed.
	count int
	retry apply.Retry
}

// after returns the record with one more failure.
func (f failedCopy) after(failure apply.CopyFailure, now time.Time) failedCopy {
	cause := explainStorage(failure.Err)
	report := *pgerror.From(cause, pgerror.IOError)
	if name := fmt.Sprintf("%q", failure.Target); !strings.Contains(report.Message, name) {
		report.Message = "could not copy table " + name + ": " + report.Message
	}
	next := failedCopy{report: &report, kind: classify(cause), count: f.count + 1, retry: apply.Retry{Failed: now}}

	const enoughDoublings = 16
	pause := min(firstRetry<<min(f.count, enoughDoublings), longestCopyRetry)
	switch next.kind {
	case passing:
		next.retry.Due = now.Add(pause)
	case refused:
		next.retry.Due = now.Add(refusedFactor * pause)
	}
	return next
}

// postponeCopies takes the end of a session. If failed copies are all that is wrong, the next one goes on without their tables.
func (w *worker) postponeCopies(session *apply.Session, cause error) error {
	failures, inCopy := errors.AsType[apply.CopyFailures](cause)
	if !inCopy || needsAnotherPlan(cause) {
		return cause
	}
	if session.Subscription.Options.DisableOnError && classify(explainStorage(cause)) != passing {
		return cause
	}
	for _, failure := range failures {
		failed := w.failedCopies[failure.Target].after(failure, time.Now())
		w.failedCopies[failure.Target] = failed
		// Its callers ask again, until the copy is done. Those of a lasting failure hear of it after the other tables' batch.
		if failed.kind == passing {
			session.Syncs.FailSyncs(errors.New(failed.report.Message))
		}
	}
	return apply.CopyPostponed
}

func needsAnotherPlan(err error) bool {
	_, isStale := errors.AsType[*source.Stale](err)
	_, isGap := errors.AsType[*source.Gap](err)
	return isStale || isGap || errors.Is(err, source.ErrChanged) || errors.Is(err, source.ErrNeedsText)
}

// planCopy gives a table that needs a copy the reason why that has to wait, if there is one.
func (w *worker) planCopy(session *apply.Session, t *Table, obstacle *pgerror.Error) {
	if !t.AwaitsCopy() {
		delete(w.failedCopies, t.Target)
		return
	}
	failed, hasFailed := w.failedCopies[t.Target]
	switch {
	case obstacle != nil:
		t.BlockCopy(obstacle)
		// The link notices when that is mended, and the copy then need not wait.
		delete(w.failedCopies, t.Target)
	case !hasFailed || failed.retry.IsDue(session.Syncs):
		t.NeedCopy()
	case failed.kind == passing:
		t.FailCopy(failed.report)
		session.Retry = session.Retry.Or(failed.retry)
	default:
		t.BlockCopy(failed.report)
		session.Retry = session.Retry.Or(failed.retry)
	}
}
