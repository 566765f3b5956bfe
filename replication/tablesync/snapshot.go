package tablesync

import (
	"context"
	"sync"
	"sync/atomic"

	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/replication/source"
)

// sharedSnapshot is the one snapshot of the copies that start together. It is made when the first of them asks, and
// closed when the last leaves.
type sharedSnapshot struct {
	ctx   context.Context
	link  source.Snapshotter
	reads []*tableRead
	users atomic.Int64

	start sync.Once
	// cancel ends a wait for the snapshot. made is closed once there is that, or an error.
	cancel   context.CancelFunc
	made     chan struct{}
	snapshot source.Snapshot
	err      error
}

func newSharedSnapshot(ctx context.Context, link source.Snapshotter, reads []*tableRead) *sharedSnapshot {
	s := &sharedSnapshot{ctx: ctx, link: link, reads: reads, made: make(chan struct{})}
	s.users.Store(int64(len(reads)))
	return s
}

func (s *sharedSnapshot) await(ctx context.Context) (source.Snapshot, error) {
	s.start.Do(s.make)
	select {
	case <-s.made:
		return s.snapshot, s.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// make works in a goroutine of its own, since the copy that has asked may be given up while the others go on.
func (s *sharedSnapshot) make() {
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(s.ctx)
	task.Go(func() {
		defer close(s.made)
		defer pgerror.Recover(&s.err)
		s.err = s.reads[0].newWatchdog().watch(ctx, func(ctx context.Context) (err error) {
			s.snapshot, err = s.link.Snapshot(ctx, s.waitFor)
			return err
		})
	})
}

// waitFor is the snapshot's source.Waiting.
func (s *sharedSnapshot) waitFor(table int, what string) {
	for _, read := range s.reads {
		if table == source.AllTables || table == read.number {
			read.progress.WaitFor(what)
		}
	}
}

func (s *sharedSnapshot) leave() {
	if s.users.Add(-1) > 0 || s.cancel == nil {
		return
	}
	s.cancel()
	<-s.made
	if s.err == nil {
		s.snapshot.Close()
	}
}
