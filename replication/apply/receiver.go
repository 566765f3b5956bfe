package apply

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"serac/internal/pgerror"
	"serac/replication/internal/changelog"
	"serac/replication/source"
	"serac/staging"
)

const (
	// eagerBytes of whole transactions are applied without waiting for the commit.
	eagerBytes = 8 << 20
	// Past backlogBytes the stream waits for the applier, though only between transactions.
	backlogBytes  = 1 << 30
	backlogPeriod = 50 * time.Millisecond
	bufferBytes   = 64 << 10
)

// mark is a point in the log between two transactions.
type mark struct {
	offset   int64
	position source.Position
}

// receiver is the sink of the stream. It appends to the log, from which the session applies.
type receiver struct {
	// ctx ends a wait for room in staging.
	ctx   context.Context
	store *staging.Store
	log   *staging.Log
	// plenty is signalled once whole transactions reach the offset wanted.
	plenty chan struct{}
	// consumed is how far the session has read.
	consumed atomic.Int64
	// flushed is written, for other goroutines.
	flushed atomic.Int64
	// spooled counts the bytes of the transactions that are still running.
	spooled atomic.Int64
	// copying is set while a copy is on its way to a commit that needs no more of the stream.
	copying atomic.Bool

	// stamps is set if the change log needs to know each transaction.
	stamps  bool
	stamp   changelog.Stamp
	buffer  []byte
	written int64
	// err is a failure in Reach, which the next call reports.
	err error

	mu      sync.Mutex
	whole   mark
	wanted  int64
	heardAt time.Time
	// pending has the first transaction that is not committed, and later ones about a second apart.
	pending         []arrival
	latest          arrival
	committedOffset int64
}

func newReceiver(store *staging.Store, from source.Position) *receiver {
	return &receiver{store: store, log: store.NewLog(), plenty: make(chan struct{}, 1), whole: mark{position: from}, heardAt: time.Now()}
}

// received returns the end of the last whole transaction.
func (r *receiver) received() (mark, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.whole, r.err
}

func (r *receiver) Begin(ctx context.Context, t source.Transaction) error {
	r.arrive(t.Committed)
	for r.written-r.consumed.Load() > backlogBytes && r.err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(backlogPeriod):
		}
	}
	if r.err != nil {
		return r.err
	}
	if r.stamps {
		r.stamp = changelog.AppendStamp(r.stamp[:0], t)
	}
	return r.Change(transaction{t.At, r.stamp}.record())
}

func (r *receiver) Change(change source.Change) error {
	if recordBytes(change) >= bufferBytes {
		r.buffer = appendHeader(r.buffer, change)
		return r.flush(change.OldKey, change.New)
	}
	if r.buffer = appendRecord(r.buffer, change); len(r.buffer) < bufferBytes {
		return nil
	}
	return r.flush()
}

func (r *receiver) NewSpool() source.Spool { return &spool{Log: r.store.NewLog(), receiver: r} }

// spool counts its bytes among those that are staged.
type spool struct {
	*staging.Log
	bytes    int64
	receiver *receiver
}

func (s *spool) Write(content []byte) (int, error) {
	if err := s.receiver.awaitRoom(); err != nil {
		return 0, err
	}
	s.bytes += int64(len(content))
	s.receiver.spooled.Add(int64(len(content)))
	return s.Log.Write(content)
}

func (s *spool) Close() error {
	s.receiver.spooled.Add(-s.bytes)
	return s.Log.Close()
}

// willFree is the session's drain. It has the session apply what it can.
func (r *receiver) willFree() bool {
	whole, _ := r.received()
	waiting := whole.offset > r.consumed.Load()
	if waiting {
		r.wake()
	}
	return waiting || r.copying.Load()
}

func (r *receiver) awaitRoom() error {
	err := r.store.AwaitRoom(r.ctx)
	// A running transaction may yet roll back, and would then not be sent at all.
	if errors.Is(err, staging.ErrLimit) && r.spooled.Load() > r.store.LimitBytes()/2 {
		return fmt.Errorf("%w: %v", source.ErrNeedsWholes, err) //nolint:errorlint // the limit is not yet a fault
	}
	// To try again would have the source decode all of it again, in vain.
	if own := r.written - r.consumed.Load() + r.spooled.Load(); errors.Is(err, staging.ErrLimit) && own > r.store.LimitBytes()/2 {
		return pgerror.New(pgerror.ConfigurationLimitExceeded, "a transaction does not fit into staging").WithDetail("%v.", err).
			WithHint("Restart Serac with a higher --staging-limit. Or run serac.resync, whose copy needs no staging.")
	}
	return err
}

// flush writes the buffer, and then parts that are too large for it.
func (r *receiver) flush(large ...[]byte) error {
	if len(r.buffer) == 0 {
		return nil
	}
	if err := r.awaitRoom(); err != nil {
		return err
	}
	err := r.write(r.buffer)
	for i := 0; i < len(large) && err == nil; i++ {
		err = r.write(large[i])
	}
	r.buffer = r.buffer[:0]
	return err
}

func (r *receiver) write(content []byte) error {
	n, err := r.log.Write(content)
	r.written = r.flushed.Add(int64(n))
	return err
}

func (r *receiver) Reach(position source.Position) {
	err := r.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = err
	}
	if r.err != nil {
		return
	}
	// After a crash of the source, the stream reports positions that it had passed before.
	r.whole, r.heardAt = mark{r.written, max(position, r.whole.position)}, time.Now()
	r.signal()
}

// await returns a channel that is signalled once the log has reached an offset, and perhaps before.
func (r *receiver) await(offset int64) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted = offset
	r.signal()
	return r.plenty
}

func (r *receiver) signal() {
	if r.whole.offset >= r.wanted {
		r.wake()
	}
}

func (r *receiver) wake() {
	select {
	case r.plenty <- struct{}{}:
	default:
	}
}
