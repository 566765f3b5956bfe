package requests

import (
	"context"
	"slices"
	"time"

	"serac/iceberg"
	"serac/replication/source"
)

// Queue has the requests that a worker has taken. They outlast its sessions. Only its goroutine calls the methods.
type Queue struct {
	// Incoming is where other goroutines hand in requests.
	Incoming chan *Request
	waiting  []*Request
	// instance is that of the link that the goals came from.
	instance string
}

// Add takes on a request from Incoming.
func (q *Queue) Add(request *Request) {
	request.arrived = time.Now()
	q.waiting = append(q.waiting, request)
}

// Waiting returns the requests of a kind whose callers are still there, oldest first.
func (q *Queue) Waiting(kind Kind) (found []*Request) {
	q.waiting = slices.DeleteFunc(q.waiting, func(r *Request) bool { return r.Caller.Err() != nil })
	for _, request := range q.waiting {
		if request.Kind == kind {
			found = append(found, request)
		}
	}
	return found
}

// Answer ends a request, unless it has ended already or is nil.
func (q *Queue) Answer(request *Request, answer Answer) {
	if i := slices.Index(q.waiting, request); i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
		request.Answered <- answer
	}
}

// Fail answers all requests with an error, but for one, which may be nil.
func (q *Queue) Fail(err error, except *Request) {
	for _, request := range slices.Clone(q.waiting) {
		if request != except {
			q.Answer(request, Answer{Err: err})
		}
	}
}

// FailSyncs answers each Sync with an error.
func (q *Queue) FailSyncs(err error) {
	for _, request := range q.Waiting(Sync) {
		q.Answer(request, Answer{Err: err})
	}
}

// HasSyncSince reports whether a Sync has come after a moment.
func (q *Queue) HasSyncSince(moment time.Time) bool {
	return slices.ContainsFunc(q.Waiting(Sync), func(r *Request) bool { return r.arrived.After(moment) })
}

// StartSession fits the waiting syncs to a new link, and to the tables that its review at a position has found. A Sync
// that the review has reached waits for no later table, or else a source that keeps making tables would keep it waiting
// for ever.
func (q *Queue) StartSession(link source.Link, reviewed source.Position, tables []iceberg.Name) {
	instance := source.InstanceOf(link)
	goalsHold := instance != "" && instance == q.instance
	q.instance = instance
	for _, request := range q.Waiting(Sync) {
		// The review's position includes all that the old goal did.
		if !goalsHold && request.goal != "" {
			request.goal = reviewed
		}
		if request.tables == nil && request.isReachedAt(reviewed) {
			request.tables = map[iceberg.Name]bool{}
			for _, name := range tables {
				request.tables[name] = true
			}
		}
	}
}

// SetGoals asks the source which position each new Sync has to wait for.
func (q *Queue) SetGoals(ctx context.Context, link source.Link) (err error) {
	for _, request := range q.Waiting(Sync) {
		if request.goal != "" {
			continue
		}
		if request.goal, err = link.Position(ctx); err != nil {
			return err
		}
	}
	return nil
}

// HasGoalAt reports whether a commit at a position would reach any Sync's goal.
func (q *Queue) HasGoalAt(position source.Position) bool {
	return slices.ContainsFunc(q.waiting, func(r *Request) bool { return r.isReachedAt(position) })
}

// AnswerSyncs ends each Sync that a commit has reached, unless it waits for one of the tables that are behind.
func (q *Queue) AnswerSyncs(committed source.Position, behind []iceberg.Name) {
	for _, request := range q.Waiting(Sync) {
		waitsFor := func(name iceberg.Name) bool { return request.tables == nil || request.tables[name] }
		if request.isReachedAt(committed) && !slices.ContainsFunc(behind, waitsFor) {
			q.Answer(request, Answer{})
		}
	}
}
