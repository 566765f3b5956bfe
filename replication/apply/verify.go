package apply

import (
	"context"
	"errors"
	"time"

	"serac/iceberg/warehouse"
	"serac/internal/task"

	"serac/iceberg"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// Verification is a request to compare all tables with their source. Its result is there once it has been answered.
type Verification struct{ Tables []Verdict }

// Verdict is how one table compares with its source.
type Verdict struct {
	Target                  iceberg.Name
	Matches                 bool
	SourceRows, ReplicaRows int64
	// Keys has some of those that differ, as JSON.
	Keys []string
}

// verification is one at work. The session applies nothing until it has its snapshot, and commits next at that position.
type verification struct {
	request  SyncRequest
	snapshot source.Snapshot
	started  bool
	err      error
}

// startVerification takes the first request for one, once all tables are ready and at one position.
func (s *Session) startVerification(ctx context.Context) {
	s.Syncs.each(func(request *SyncRequest) {
		if request.Verification == nil || s.verifying != nil || s.uncopied > 0 || s.committed < s.NotBefore {
			return
		}
		v := &verification{request: *request}
		s.verifying, s.paused = v, true
		s.background.Go(func() {
			ctx, cancel := untilAbandoned(ctx, v.request)
			defer cancel()
			v.err = task.Call(func() (err error) {
				v.snapshot, err = s.Link.(source.Snapshotter).Snapshot(ctx, s.waitForSnapshot)
				return err
			})
			s.verified <- v
		})
	})
}

// waitForSnapshot shows why the batches are paused. A wait for one table holds up none.
func (s *Session) waitForSnapshot(table int, what string) {
	if table == source.AllTables {
		s.Progress.change(func(r *Report) { r.WaitingFor = what })
	}
}

func untilAbandoned(ctx context.Context, request SyncRequest) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	task.Go(func() {
		select {
		case <-request.Abandoned:
			cancel()
		case <-ctx.Done():
		}
	})
	return ctx, cancel
}

// takeVerification goes on after one of its two steps in the background.
func (s *Session) takeVerification(ctx context.Context, v *verification) error {
	if s.paused = false; v.err == nil && !v.started {
		// An idle source may still be at the last commit.
		s.NotBefore = v.snapshot.Position()
		return s.compareAt(ctx, s.committed)
	}
	s.endVerification()
	// What changed meanwhile may have spoiled the comparison, and then the next session makes another.
	if _, err := source.Recheck(ctx, s.Link, source.Present); err != nil {
		return err
	}
	// A lost file stops its table, which the next verification reports.
	if errors.Is(v.err, source.ErrNeedsText) || warehouse.IsLost(v.err) || warehouse.IsForbidden(v.err) {
		return v.err
	}
	if v.err == nil {
		if err := s.recordVerdicts(ctx, v.request.Verification.Tables); err != nil {
			return err
		}
	}
	if !errors.Is(v.err, source.ErrSnapshotOutdated) {
		s.Syncs.settle(v.request.Answer, v.err)
	}
	return nil
}

// recordVerdicts commits which tables differ from their source, for the sake of the queries on them. It takes one for each table.
func (s *Session) recordVerdicts(ctx context.Context, verdicts []Verdict) error {
	for number, t := range s.tables {
		if differs := !verdicts[number].Matches; differs != t.Differs {
			t.Differs = differs
			t.edited = true
			s.due = time.Now()
		}
	}
	return s.advance(ctx)
}

func (s *Session) endVerification() {
	if v := s.verifying; v != nil && v.snapshot != nil {
		v.snapshot.Close()
	}
	s.verifying = nil
}

// compareAt starts the comparison if a commit has just reached the snapshot.
func (s *Session) compareAt(ctx context.Context, position source.Position) error {
	v := s.verifying
	if v == nil || s.paused || v.started || position != v.snapshot.Position() {
		return nil
	}
	release, err := s.Host.Hold(ctx)
	if err != nil {
		return err
	}
	var comparisons []*comparison
	for number, t := range s.tables {
		rows := t.replica.Rows()
		comparisons = append(comparisons, &comparison{Verdict: Verdict{Target: t.Target}, number: number, rows: rows, mapper: target.Mapper{Mapping: t.mapper.Mapping}})
	}
	v.started = true
	s.background.Go(func() {
		defer release()
		ctx, cancel := untilAbandoned(ctx, v.request)
		defer cancel()
		var verdicts []Verdict
		for i := 0; i < len(comparisons) && v.err == nil; i++ {
			v.err = comparisons[i].run(ctx, v.snapshot)
			verdicts = append(verdicts, comparisons[i].Verdict)
		}
		v.request.Verification.Tables = verdicts
		s.verified <- v
	})
	return nil
}
