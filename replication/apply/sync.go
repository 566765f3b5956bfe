package apply

import (
	"context"
	"slices"
	"time"

	"serac/iceberg"
	"serac/replication/source"
)

// SyncRequest asks for a commit of all that the source has now, or else for a Vacuum or a Verification.
type SyncRequest struct {
	// Abandoned is closed once nobody waits for the answer.
	Abandoned <-chan struct{}
	// Answer gets nil after the commit, or the failure that ended the session. It needs room for one.
	Answer       chan error
	Vacuum       *Vacuum
	Verification *Verification
	target       source.Position
	// tables are those of the first review at or past the target. It is nil before that, and stands for all.
	tables  map[iceberg.Name]bool
	arrived time.Time
}

// isSync reports whether the request is that of serac.sync.
func (r SyncRequest) isSync() bool { return r.Vacuum == nil && r.Verification == nil }

// Syncs are the requests that a subscription's worker has taken. Only its goroutine calls the methods.
type Syncs struct {
	Requests chan SyncRequest
	waiting  []SyncRequest
}

// Add takes on a request from the channel.
func (s *Syncs) Add(request SyncRequest) {
	request.arrived = time.Now()
	s.waiting = append(s.waiting, request)
}

// FailSyncs answers with an error the requests that wait for all tables.
func (s *Syncs) FailSyncs(err error) {
	s.each(func(request *SyncRequest) {
		if request.isSync() {
			s.settle(request.Answer, err)
		}
	})
}

func (s *Syncs) cameAfter(moment time.Time) bool {
	return slices.ContainsFunc(s.waiting, func(request SyncRequest) bool { return request.isSync() && request.arrived.After(moment) })
}

// Fail answers all requests with an error.
func (s *Syncs) Fail(err error) {
	for _, request := range s.waiting {
		request.Answer <- err
	}
	s.waiting = nil
}

func (s *Syncs) pending() bool {
	s.waiting = slices.DeleteFunc(s.waiting, func(request SyncRequest) bool {
		select {
		case <-request.Abandoned:
			return true
		default:
			return false
		}
	})
	return slices.ContainsFunc(s.waiting, func(request SyncRequest) bool { return request.target != "" })
}

// each visits the requests that somebody waits for. It may settle them.
func (s *Syncs) each(visit func(*SyncRequest)) {
	s.pending()
	for _, request := range slices.Clone(s.waiting) {
		visit(&request)
	}
}

func (s *Syncs) wantVacuum() bool {
	return slices.ContainsFunc(s.waiting, func(request SyncRequest) bool { return request.Vacuum != nil })
}

// settle answers one request, if it is still waiting.
func (s *Syncs) settle(answer chan error, err error) {
	if i := slices.IndexFunc(s.waiting, func(request SyncRequest) bool { return request.Answer == answer }); i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
		answer <- err
	}
}

// aim fixes the position that each new request waits for.
func (s *Syncs) aim(ctx context.Context, link source.Link) (err error) {
	for i := 0; i < len(s.waiting) && err == nil; i++ {
		if s.waiting[i].target == "" && s.waiting[i].isSync() {
			s.waiting[i].target, err = link.Position(ctx)
		}
	}
	return err
}

func (r SyncRequest) reached(position source.Position) bool {
	return r.target != "" && r.target <= position
}

func (s *Syncs) reached(position source.Position) bool {
	return slices.ContainsFunc(s.waiting, func(request SyncRequest) bool { return request.reached(position) })
}

// noteReview fixes the tables that the requests wait for. Those that the source makes later must not keep them waiting for ever.
func (s *Syncs) noteReview(at source.Position, plans []Plan) {
	for i := range s.waiting {
		request := &s.waiting[i]
		if request.tables != nil || !request.reached(at) {
			continue
		}
		request.tables = map[iceberg.Name]bool{}
		for _, plan := range plans {
			request.tables[plan.Target] = true
		}
	}
}

// answer ends the requests that a commit has reached, unless they wait for one of some tables.
func (s *Syncs) answer(committed source.Position, unsettled []iceberg.Name) {
	s.waiting = slices.DeleteFunc(s.waiting, func(request SyncRequest) bool {
		waitsFor := func(name iceberg.Name) bool { return request.tables == nil || request.tables[name] }
		if !request.reached(committed) || slices.ContainsFunc(unsettled, waitsFor) {
			return false
		}
		request.Answer <- nil
		return true
	})
}
