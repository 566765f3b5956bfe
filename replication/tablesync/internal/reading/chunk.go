package reading

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"serac/replication/source"
)

const (
	// Chunks are sized to last idealChunk. One that lasts longestChunk is given up, and read again in smaller ones.
	idealChunk   = 500 * time.Millisecond
	longestChunk = 8 * time.Second

	firstChunkRows = 1000
	mostChunkRows  = 1_000_000
	// mostGrowth is how much larger than the last a chunk may be.
	mostGrowth = 4
	// guessedRowBytes sizes the first chunk under a rate.
	guessedRowBytes = 1000
	// The clock is read after each stepBytes of rows.
	stepBytes = 64 << 10
)

var errTooLong = errors.New("the chunk has taken too long")

// IsInterrupted reports whether a chunk has ended early though nothing is wrong. Its rows have to be read again.
func IsInterrupted(err error) bool {
	return errors.Is(err, errTooLong) || errors.Is(err, source.ErrGaveWay)
}

// Size is how many rows the chunks of one kind should have. It is safe for concurrent use.
type Size struct{ rows atomic.Int64 }

// NewSize returns the size of a first chunk.
func (a *Access) NewSize() *Size {
	rows := int64(firstChunkRows)
	if cost := a.limits.cost(rows * guessedRowBytes); cost > idealChunk {
		rows = max(1, int64(float64(rows)*float64(idealChunk)/float64(cost)))
	}
	size := &Size{}
	size.rows.Store(rows)
	return size
}

// Rows is the size of the next chunk.
func (s *Size) Rows() int64 { return s.rows.Load() }

// learn takes the time of a chunk that was cut for so many rows.
func (s *Size) learn(rows int64, took time.Duration) {
	factor := min(float64(idealChunk)/float64(max(took, 1)), mostGrowth)
	s.rows.Store(min(max(int64(float64(rows)*factor), 1), mostChunkRows))
}

// Rows is a request that emits rows.
type Rows func(ctx context.Context, emit func(source.Change) error) error

// ReadChunk reads a chunk that was cut for so many rows, and sizes the next by it. The caller must have a turn.
// The rate is kept between chunks, when no snapshot is open.
func (a *Access) ReadChunk(
	ctx context.Context, size *Size, rows int64, request Rows, emit func(source.Change) error,
) error {
	if err := a.limits.rate.await(ctx); err != nil {
		return err
	}
	began := time.Now()
	// A wait for the table's lock comes before the first row, and does not count.
	var flowing time.Time
	bytes, err := a.read(ctx, request, emit, func(int64) error {
		if flowing.IsZero() {
			flowing = time.Now()
		}
		if rows > 1 && time.Since(flowing) > longestChunk {
			return errTooLong
		}
		return nil
	})
	cost := a.limits.cost(bytes)
	a.limits.rate.extend(began, cost)
	size.learn(rows, max(time.Since(began), cost*time.Duration(a.Connections())))
	return err
}

// ReadPart reads a part of a snapshot, which may take any time. The caller must have a turn.
func (a *Access) ReadPart(ctx context.Context, part source.Part, emit func(source.Change) error) error {
	last := time.Now()
	_, err := a.read(ctx, Rows(part), emit, func(bytes int64) error {
		a.limits.rate.extend(last, a.limits.cost(bytes))
		err := a.limits.rate.await(ctx)
		last = time.Now()
		return err
	})
	return err
}

// read counts rows as signs of life, and calls step now and then with the bytes since its last call.
func (a *Access) read(
	ctx context.Context, request Rows, emit func(source.Change) error, step func(bytes int64) error,
) (bytes int64, _ error) {
	dog := a.newWatchdog()
	var stepped int64
	take := func(change source.Change) error {
		bytes += int64(len(change.New))
		if err := emit(change); err != nil || bytes-stepped < stepBytes {
			return err
		}
		since := bytes - stepped
		stepped = bytes
		return step(since)
	}
	err := a.timed(ctx, dog, func(ctx context.Context) error {
		return request(ctx, func(change source.Change) error {
			dog.steps.Add(1)
			defer dog.steps.Add(1)
			return take(change)
		})
	})
	return bytes, err
}
