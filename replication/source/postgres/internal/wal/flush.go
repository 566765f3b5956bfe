package wal

import (
	"context"
	"sync"
	"time"

	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
)

// FlushWaiter does what AwaitFlush does, for many callers. It remembers since when no transaction has ended, so only
// the first of them waits for WAL that has no commit in it, such as the hint bits that a read sets.
type FlushWaiter struct {
	mu sync.Mutex
	// snapshot is the last that was seen, and since is when it was first seen.
	snapshot string
	since    time.Time
}

// flushQuery has its snapshot taken before it reads the positions.
const flushQuery = `SELECT json_build_object('snapshot', pg_current_snapshot(),
	'written', ` + writtenLSN + `, 'flushed', ` + FlushedLSN + `,
	'roundMilliseconds', (SELECT setting::int FROM pg_settings WHERE name = 'wal_writer_delay'))`

// flushState is the end of the WAL at one moment.
type flushState struct {
	Snapshot          string
	Written, Flushed  source.Position
	RoundMilliseconds int64
}

func readFlushState(ctx context.Context, pool *client.Pool) (state flushState, err error) {
	if err := pool.Query(ctx, &state, flushQuery); err != nil {
		return state, err
	}
	state.Written, err = Parse(string(state.Written))
	if err != nil {
		return state, err
	}
	state.Flushed, err = Parse(string(state.Flushed))
	return state, err
}

// Await returns a position that can be streamed, and that includes every commit that could be seen at the call.
func (w *FlushWaiter) Await(ctx context.Context, pool *client.Pool) (source.Position, error) {
	first, err := readFlushState(ctx, pool)
	if err != nil {
		return "", err
	}
	patience := 3 * time.Duration(first.RoundMilliseconds) * time.Millisecond
	deadline := w.firstSeen(first.Snapshot).Add(patience)
	flushed := first.Flushed
	for isOverdue := false; flushed < first.Written && !isOverdue; {
		if !task.Sleep(ctx, min(client.PollPeriod, time.Until(deadline))) {
			return "", ctx.Err()
		}
		isOverdue = time.Now().After(deadline)
		now, err := readFlushState(ctx, pool)
		if err != nil {
			return "", err
		}
		// A WAL writer that is still getting on may be behind a slow disk.
		if now.Flushed > flushed {
			isOverdue = false
			deadline = time.Now().Add(patience)
		}
		flushed = now.Flushed
	}
	return flushed, nil
}

func (w *FlushWaiter) firstSeen(snapshot string) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if snapshot != w.snapshot {
		w.snapshot = snapshot
		w.since = time.Now()
	}
	return w.since
}
