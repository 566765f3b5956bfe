// Package receiver appends a source's stream to a log in staging, from which a session applies it.
//
// So the stream goes on while a batch commits, and a transaction of any size needs no memory.
package receiver

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"serac/internal/task"
	"serac/replication/internal/changelog"
	"serac/replication/source"
	"serac/staging"
)

const (
	// Past backlogBytes that are not applied, the stream waits. It does so only between transactions.
	backlogBytes  = 1 << 30
	backlogPeriod = 50 * time.Millisecond
	bufferBytes   = 64 << 10
)

// Mark is a point in the log between two transactions.
type Mark struct {
	Offset   int64
	Position source.Position
}

// Receiver implements source.Sink. The stream's goroutine calls those methods, and the session's all others but Stats.
type Receiver struct {
	// ctx ends a wait for room in staging.
	ctx   context.Context
	store *staging.Store
	log   *staging.Log
	// wakeUp is signalled once whole transactions reach the offset that is wanted, and when staging needs room.
	wakeUp chan struct{}
	// applied is how far the session has applied the log, and written how long that is.
	applied, written atomic.Int64
	// spooled counts the bytes of the transactions that are still running.
	spooled atomic.Int64

	// These are the stream's own. stamps is set if a change log needs to know each transaction.
	stamps bool
	stamp  changelog.Stamp
	buffer []byte

	mu sync.Mutex
	// whole is the end of the last whole transaction, and err a failure in Reach, which cannot return one.
	whole   Mark
	err     error
	wanted  int64
	heardAt time.Time
	lag     lagTracker
}

// New returns a receiver for a stream that starts at a position. It must be closed once the stream has ended.
func New(ctx context.Context, store *staging.Store, from source.Position, stamps bool) *Receiver {
	return &Receiver{
		ctx:     ctx,
		store:   store,
		log:     store.NewLog(),
		wakeUp:  make(chan struct{}, 1),
		stamps:  stamps,
		whole:   Mark{Position: from},
		heardAt: time.Now(),
	}
}

// Close frees the log.
func (r *Receiver) Close() { closeLog(r.log) }

// Begin implements source.Sink.
func (r *Receiver) Begin(ctx context.Context, t source.Transaction) error {
	r.mu.Lock()
	r.lag.arrive(r.written.Load()+int64(len(r.buffer)), t.Committed)
	err := r.err
	r.mu.Unlock()
	if err != nil {
		return err
	}
	for r.written.Load()-r.applied.Load() > backlogBytes {
		if !task.Sleep(ctx, backlogPeriod) {
			return ctx.Err()
		}
	}
	if r.stamps {
		r.stamp = changelog.AppendStamp(r.stamp[:0], t)
	}
	return r.Change(Transaction{At: t.At, Stamp: r.stamp}.record())
}

// Change implements source.Sink.
func (r *Receiver) Change(change source.Change) error {
	if len(change.OldKey)+len(change.New) >= bufferBytes {
		r.buffer = appendHeader(r.buffer, change)
		return r.flush(change.OldKey, change.New)
	}
	r.buffer = AppendRecord(r.buffer, change)
	if len(r.buffer) < bufferBytes {
		return nil
	}
	return r.flush()
}

// flush writes the buffer, and then parts that are too large for it.
func (r *Receiver) flush(large ...[]byte) error {
	if len(r.buffer) == 0 {
		return nil
	}
	if err := r.awaitRoom(); err != nil {
		return err
	}
	buffered := r.buffer
	r.buffer = r.buffer[:0]
	if err := r.write(buffered); err != nil {
		return err
	}
	for _, part := range large {
		if err := r.write(part); err != nil {
			return err
		}
	}
	return nil
}

func (r *Receiver) write(content []byte) error {
	n, err := r.log.Write(content)
	r.written.Add(int64(n))
	return err
}

// Reach implements source.Sink.
func (r *Receiver) Reach(position source.Position) {
	err := r.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = cmp.Or(r.err, err)
	if r.err != nil {
		return
	}
	// After a crash of the source, the stream reports positions that it had passed before.
	r.whole = Mark{Offset: r.written.Load(), Position: max(position, r.whole.Position)}
	r.heardAt = time.Now()
	r.wakeIfWanted()
}

// Received returns the end of the last whole transaction.
func (r *Receiver) Received() (Mark, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.whole, r.err
}

// Log returns the records that have not been read. Reading removes them.
func (r *Receiver) Log() io.Reader { return r.log }

// LookAhead returns some of them, from an offset past what has been read, and removes none.
func (r *Receiver) LookAhead(offset, length int64) io.Reader { return lookAhead(r.log, offset, length) }

// SetApplied tells how far the log has been applied.
func (r *Receiver) SetApplied(offset int64) { r.applied.Store(offset) }

// Await returns a channel that is signalled once whole transactions reach an offset, and perhaps before.
func (r *Receiver) Await(offset int64) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted = offset
	r.wakeIfWanted()
	return r.wakeUp
}

func (r *Receiver) wakeIfWanted() {
	if r.whole.Offset >= r.wanted {
		r.wake()
	}
}

func (r *Receiver) wake() {
	select {
	case r.wakeUp <- struct{}{}:
	default:
	}
}

func closeLog(log *staging.Log) {
	if err := log.Close(); err != nil {
		slog.Warn("could not free staged changes", "error", err)
	}
}
