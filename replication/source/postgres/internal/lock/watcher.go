package lock

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/quote"
)

const (
	// watchAfter is the age from which a read is watched. Most end before that, and cost the publisher no look.
	watchAfter = 300 * time.Millisecond
	// lookTimeout bounds one look, with the login that it may need.
	lookTimeout = 10 * time.Second
)

// watcher ends the reads that DDL waits for. It has one goroutine while there are reads, and borrows one connection
// for each look.
type watcher struct {
	pool *client.Pool

	mu sync.Mutex
	// reads are by the pid of their server process.
	reads   map[uint32]watched
	running bool
}

type watched struct {
	since  time.Time
	socket net.Conn
	cancel context.CancelCauseFunc
}

// watch runs a read. If that gives way, its connection is closed, and its error is source.ErrGaveWay.
func (w *watcher) watch(ctx context.Context, conn *client.Conn, read func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	pid := uint32(conn.PID)
	w.add(pid, watched{since: time.Now(), socket: conn.Raw.Conn(), cancel: cancel})
	err := task.Call(func() error { return read(ctx) })
	w.remove(pid)
	if !errors.Is(context.Cause(ctx), source.ErrGaveWay) {
		return err
	}
	conn.Close(ctx)
	if err == nil {
		return nil
	}
	return source.ErrGaveWay
}

func (w *watcher) add(pid uint32, read watched) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.running {
		w.running = true
		w.reads = map[uint32]watched{}
		task.Go(func() { task.Supervise(context.Background(), w.run) })
	}
	w.reads[pid] = read
}

func (w *watcher) remove(pid uint32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.reads, pid)
}

func (w *watcher) run(ctx context.Context) {
	warned := false
	for task.Sleep(ctx, pollPeriod) {
		pids, goesOn := w.oldReads()
		if !goesOn {
			return
		}
		if len(pids) == 0 {
			continue
		}
		err := w.look(ctx, pids)
		if err != nil && !warned {
			warned = true
			slog.Warn("cannot see whether a read holds up DDL on the publisher", "error", err)
		}
	}
}

// oldReads returns the pids of the reads to watch. If there is no read at all, the goroutine must end.
func (w *watcher) oldReads() (pids []uint32, goesOn bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for pid, read := range w.reads {
		if time.Since(read.since) >= watchAfter {
			pids = append(pids, pid)
		}
	}
	w.running = len(w.reads) > 0
	return pids, w.running
}

// blockersQuery aggregates an expression over those of some pids that hold up DDL.
const blockersQuery = `SELECT json_agg(%s) FROM (
	SELECT DISTINCT unnest(pg_blocking_pids(pid)) FROM pg_locks
	WHERE NOT granted AND locktype = 'relation' AND mode = 'AccessExclusiveLock') blockers (pid)
	WHERE pid::oid = ANY (%s)`

func (w *watcher) look(ctx context.Context, pids []uint32) error {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	var blockers []uint32
	if err := w.pool.Query(ctx, &blockers, fmt.Sprintf(blockersQuery, "pid", quote.OIDs(pids))); err != nil {
		return err
	}
	blockers = w.abandon(blockers)
	if len(blockers) == 0 {
		return nil
	}
	// A process that waits to send ignores a cancel request, and behind a proxy it may not see its socket close.
	terminate := fmt.Sprintf(blockersQuery, "pg_terminate_backend(pid)", quote.OIDs(blockers))
	return w.pool.Query(ctx, new([]bool), terminate)
}

// abandon ends those of some reads that are still running, and returns their pids. Their connections are never used
// again.
func (w *watcher) abandon(pids []uint32) (abandoned []uint32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, pid := range pids {
		read, isRunning := w.reads[pid]
		if !isRunning {
			continue
		}
		read.cancel(source.ErrGaveWay)
		// To close a TLS connection may take a while.
		task.Go(func() { _ = read.socket.Close() })
		abandoned = append(abandoned, pid)
	}
	return abandoned
}
