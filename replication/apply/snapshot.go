package apply

import (
	"context"
	"sync"
	"sync/atomic"

	"serac/internal/task"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// sharedSnapshot is made when its first job asks, and closed when its last one leaves.
type sharedSnapshot struct {
	jobs   []*job
	users  atomic.Int64
	make   func()
	cancel context.CancelFunc

	made     chan struct{}
	snapshot source.Snapshot
	err      error
}

func newSharedSnapshot(ctx context.Context, link source.Link, jobs []*job) *sharedSnapshot {
	ctx, cancel := context.WithCancel(ctx)
	s := &sharedSnapshot{jobs: jobs, cancel: cancel, made: make(chan struct{})}
	s.users.Store(int64(len(jobs)))
	s.make = sync.OnceFunc(func() {
		task.Go(func() {
			defer close(s.made)
			defer pgerror.Recover(&s.err)
			dog := &watchdog{patience: jobs[0].patience, waits: &jobs[0].progress.waits}
			s.err = dog.watch(ctx, func(ctx context.Context) (err error) {
				s.snapshot, err = link.(source.Snapshotter).Snapshot(ctx, s.waitFor)
				return err
			})
		})
	})
	return s
}

// waitFor is the snapshot's source.Waiting.
func (s *sharedSnapshot) waitFor(table int, what string) {
	for _, j := range s.jobs {
		if table == source.AllTables || table == j.number {
			j.progress.waitFor(what)
		}
	}
}

func (s *sharedSnapshot) await(ctx context.Context) (source.Snapshot, error) {
	s.make()
	select {
	case <-s.made:
		return s.snapshot, s.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *sharedSnapshot) leave() {
	if s.users.Add(-1) > 0 {
		return
	}
	s.cancel()
	if _, err := s.await(context.Background()); err == nil {
		s.snapshot.Close()
	}
}
