package worker

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/fault"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/replication/tablesync"
)

// longestCopyRetry is longer than a session's, since each attempt also has the other tables reconnect.
const longestCopyRetry = time.Minute

// failedCopy is a table that has no job until its next attempt. A new worker tries it at once.
type failedCopy struct {
	report *pgerror.Error
	kind   fault.Kind
	// count is how many attempts in a row have failed.
	count int
	retry apply.Retry
}

// after returns the record with one more failure.
func (f failedCopy) after(failure tablesync.Failure, now time.Time) failedCopy {
	cause := fault.ExplainStorage(failure.Err)
	report := *pgerror.From(cause, pgerror.IOError)
	if name := fmt.Sprintf("%q", failure.Target); !strings.Contains(report.Message, name) {
		report.Message = "could not copy table " + name + ": " + report.Message
	}
	next := failedCopy{
		report: &report,
		kind:   fault.Classify(cause),
		count:  f.count + 1,
		retry:  apply.Retry{Failed: now},
	}

	const enoughDoublings = 16
	pause := min(firstRetry<<min(f.count, enoughDoublings), longestCopyRetry)
	switch next.kind {
	case fault.Transient:
		next.retry.Due = now.Add(pause)
	case fault.NeedsOperator:
		next.retry.Due = now.Add(operatorFactor * pause)
	}
	return next
}

// postponeCopies schedules another attempt for each copy that has ended a session by failing. If that is all that is
// wrong, the next session goes on without their tables.
func (p *planner) postponeCopies(session *apply.Session, cause error) error {
	failures, inCopy := errors.AsType[tablesync.Failures](cause)
	if !inCopy || needsAnotherPlan(cause) {
		return cause
	}
	if session.Subscription.Options.DisableOnError && fault.Classify(fault.ExplainStorage(cause)) != fault.Transient {
		return cause
	}
	for _, failure := range failures {
		failed := p.failedCopies[failure.Target].after(failure, time.Now())
		p.failedCopies[failure.Target] = failed
		// Callers of serac.sync retry a transient failure. A lasting one is raised after the other tables' batch.
		if failed.kind == fault.Transient {
			session.Requests.FailSyncs(errors.New(failed.report.Message))
		}
	}
	return apply.CopyPostponed
}

func needsAnotherPlan(err error) bool {
	_, isGap := errors.AsType[*source.Gap](err)
	_, stopsTable := errors.AsType[*replica.Fault](err)
	return isGap || stopsTable || source.NeedsReview(err) || errors.Is(err, source.ErrNeedsText)
}

// gateCopy gives a table that needs a copy the reason why that has to wait, if there is one.
func (p *planner) gateCopy(session *apply.Session, t *subscription.Table, obstacle *pgerror.Error) {
	if !t.AwaitsCopy() {
		delete(p.failedCopies, t.Target)
		return
	}
	failed, hasFailed := p.failedCopies[t.Target]
	switch {
	case obstacle != nil:
		blockWithoutSync(t, obstacle)
		// The link notices when that is mended, and the copy then need not wait.
		delete(p.failedCopies, t.Target)
	case !hasFailed || failed.retry.IsDue(session.Requests):
		t.NeedCopy()
	case failed.kind == fault.Transient:
		t.FailCopy(failed.report)
		session.Plan.Retry = session.Plan.Retry.Or(failed.retry)
	case failed.kind == fault.NeedsOperator:
		t.BlockCopy(failed.report)
		session.Plan.Retry = session.Plan.Retry.Or(failed.retry)
	default:
		blockWithoutSync(t, failed.report)
		session.Plan.Retry = session.Plan.Retry.Or(failed.retry)
	}
}

// blockWithoutSync takes a table out of the stream, which may fail for the same cause.
func blockWithoutSync(t *subscription.Table, cause *pgerror.Error) {
	if t.Sync != nil && t.Sync.Partial {
		t.Stop(subscription.ErrPartialInDoubt(*t, cause.Message+"."))
		return
	}
	t.BlockCopy(cause)
	t.DropSync()
}
