package tablesync

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"serac/iceberg"
	"serac/iceberg/warehouse"
	"serac/internal/pgerror"
	"serac/replication/internal/fault"
	"serac/replication/internal/replica"
	"serac/replication/internal/requests"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/replication/tablesync/internal/compare"
)

const (
	// verdictKeys is how many of those that differ a verdict names.
	verdictKeys = 10
	// requestPause follows a stretch that has failed.
	requestPause = 2 * time.Second
)

// request is a call of serac.verify that is being worked on.
type request struct {
	*requests.Request
	// goal includes all that the source had at the call, or is "" until a session has asked.
	goal   source.Position
	tables map[iceberg.Name]*verdict
	// pausedUntil follows a passing failure, and failure is a lasting one.
	pausedUntil time.Time
	failure     error
}

// verdict is what has been found of one table so far.
type verdict struct {
	requests.Verdict
	rest       subscription.Rest
	isComplete bool
}

// Request returns the one that is being worked on, or nil.
func (v *Verifier) Request() *requests.Request {
	if v.asked == nil {
		return nil
	}
	return v.asked.Request
}

// serve turns to the oldest of the requests that are waiting, unless it is working on one of them.
func (v *Verifier) serve(ctx context.Context, waiting []*requests.Request) (err error) {
	if v.asked != nil && !slices.Contains(waiting, v.asked.Request) {
		v.Clear()
	}
	if v.asked == nil && len(waiting) > 0 {
		v.stop()
		v.asked = &request{Request: waiting[0], tables: map[iceberg.Name]*verdict{}}
		context.AfterFunc(v.asked.Caller, v.runner.Signal) // so that no read outlasts its caller
		if _, isReadable := v.link.(source.Readable); !isReadable {
			v.asked.failure = pgerror.Unsupported("serac.verify for this kind of source")
		}
	}
	if v.asked != nil && v.asked.goal == "" {
		v.asked.goal, err = v.link.Position(ctx)
	}
	return err
}

func (r *request) resume(isSame func(iceberg.Name) bool) {
	r.goal = ""
	maps.DeleteFunc(r.tables, func(name iceberg.Name, _ *verdict) bool { return !isSame(name) })
}

func (v *Verifier) advanceRequest(committed source.Position) Needs {
	r := v.asked
	// Once it has begun, a verification does not wait for another attempt at a copy that has failed.
	isAwaited := func(t *replica.Table) bool {
		return t.State == subscription.Copying && (len(r.tables) == 0 || t.FailedCopies == 0)
	}
	switch {
	case r.failure != nil:
		return Needs{Answer: true}
	case slices.ContainsFunc(v.tables, isAwaited):
		return Needs{}
	case committed < r.goal:
		return Needs{Commit: r.goal}
	case time.Now().Before(r.pausedUntil):
		return Needs{Wake: r.pausedUntil}
	}
	needs := Needs{Answer: true}
	for number, t := range v.tables {
		found := r.tables[t.Target]
		if !v.canCompare(t) || found != nil && found.isComplete {
			continue
		}
		if !t.IsCommitted() {
			needs = Needs{Commit: r.goal}
			continue
		}
		if found == nil {
			found = &verdict{Verdict: requests.Verdict{Target: t.Target, Matches: true}}
			r.tables[t.Target] = found
		}
		v.start(&check{isAsked: true}, number, found.rest, nil)
		return Needs{}
	}
	return needs
}

// conclude returns the failures that are the worker's to handle. It stops the table, and the next session goes on.
func (r *request) conclude(c *check, failure error) error {
	_, inReplica := errors.AsType[compare.ReplicaError](failure)
	switch {
	case failure == nil:
		r.tables[c.name].add(c)
	case startsAgain(failure):
		delete(r.tables, c.name)
	case warehouse.IsLost(failure), warehouse.IsForbidden(failure):
		return failure
	// To wait these out would read the source over and over.
	case inReplica:
		r.failure = pgerror.From(failure, pgerror.IOError)
	case errors.Is(failure, compare.ErrTooBusy), errors.Is(failure, compare.ErrTooDifferent):
		r.failure = errCannotCompare(c.name, failure)
	case fault.Classify(failure) == fault.Transient:
		slog.Warn("a comparison will be tried again", "table", c.name.String(), "error", failure)
		r.pausedUntil = time.Now().Add(requestPause)
	default:
		r.failure = failure
	}
	return nil
}

func errCannotCompare(name iceberg.Name, cause error) *pgerror.Error {
	report := *pgerror.From(fault.ExplainStorage(cause), pgerror.IOError)
	report.Message = pgerror.New("", "could not compare table %q with its source: %s", name, report.Message).Message
	switch {
	case errors.Is(cause, compare.ErrTooBusy):
		report.Code = pgerror.ConfigurationLimitExceeded
		report.Hint = "Run serac.verify when the table is less busy."
	case errors.Is(cause, compare.ErrTooDifferent):
		report.Code = pgerror.ConfigurationLimitExceeded
		report.Hint = "Run serac.resync for the table, or restart Serac with a higher --staging-limit."
	}
	return &report
}

func (v *verdict) add(c *check) {
	v.rest = c.rest
	v.isComplete = c.rest.Range == ""
	v.Matches = v.Matches && c.differing == 0
	v.ReplicaRows += c.replicaRows
	v.SourceRows += c.replicaRows + c.surplus
	v.Keys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.Keys, c.keys))))
	v.Keys = v.Keys[:min(len(v.Keys), verdictKeys)]
}

// Answer returns a verdict for each table that is ready, or the failure. It notes the verdicts in the tables' records.
func (v *Verifier) Answer() requests.Answer {
	answer := requests.Answer{Err: v.asked.failure}
	for _, t := range v.tables {
		found := v.asked.tables[t.Target]
		if found == nil || answer.Err != nil {
			continue
		}
		answer.Verdicts = append(answer.Verdicts, found.Verdict)
		if found.Matches {
			t.EditVerification().MarkVerified()
		} else {
			t.EditVerification().Differs = true
		}
	}
	return answer
}
