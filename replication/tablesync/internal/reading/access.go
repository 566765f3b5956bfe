package reading

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"serac/replication/source"
)

// Access is one job's way to its table at the source. It is safe for concurrent use.
type Access struct {
	Reader source.Reader
	// Share is nil for a job that may take all the time that it gets.
	Share *Share

	limits   *Limits
	patience time.Duration
	// waits counts the times that the source has told of a wait or of its end, and blocks only the former.
	waits, blocks atomic.Int64
	isBlocked     atomic.Bool
	onWait        func(what string)
}

// Open returns the access to a table of a link. It takes the number of attempts that have failed, and a function that
// hears what the source waits for. It must be closed.
func Open(link source.Readable, table int, limits *Limits, failures int, onWait func(what string)) *Access {
	a := &Access{limits: limits, patience: firstPatience << min(failures, mostDoublings), onWait: onWait}
	a.Reader = link.NewReader(table, a.Waiting)
	return a
}

// Close frees the reader's connections.
func (a *Access) Close() {
	a.Waiting(source.AllTables, "")
	a.Reader.Close()
}

// Waiting is the source.Waiting of all that the job asks for.
func (a *Access) Waiting(_ int, what string) {
	a.waits.Add(1)
	a.onWait(what)
	blocked := what != ""
	if blocked {
		a.blocks.Add(1)
	}
	switch {
	case a.isBlocked.Swap(blocked) == blocked:
	case blocked:
		a.limits.change(func() { a.limits.blocked++ })
	default:
		a.limits.change(func() { a.limits.blocked-- })
	}
}

// Connections is how many the job may use at a time.
func (a *Access) Connections() int {
	if a.Share != nil {
		return 1
	}
	return a.limits.Connections
}

// InTurn runs work once one of the subscription's connections is free. The job with the fewest rows left goes first.
func (a *Access) InTurn(ctx context.Context, rowsLeft int64, work func() error) error {
	if a.Share != nil {
		if err := a.Share.rest.await(ctx); err != nil {
			return err
		}
	}
	if err := a.limits.acquire(ctx, rowsLeft); err != nil {
		return err
	}
	defer a.limits.release()
	return work()
}

// LetSmallTablesPass is for a caller who has a turn, between two chunks. It has the turn again afterwards.
func (a *Access) LetSmallTablesPass(ctx context.Context, rowsLeft int64) error {
	return a.limits.letSmallPass(ctx, rowsLeft)
}

// Ask makes a short request that reads no rows, in a turn of its own.
func (a *Access) Ask(ctx context.Context, request func(context.Context) error) error {
	return a.InTurn(ctx, 0, func() error { return a.Watch(ctx, request) })
}

// Watch makes a request that reads no rows, and repeats it if it has given way. The caller must have a turn.
func (a *Access) Watch(ctx context.Context, request func(context.Context) error) error {
	for {
		err := a.timed(ctx, a.newWatchdog(), request)
		if !errors.Is(err, source.ErrGaveWay) {
			return err
		}
	}
}

func (a *Access) newWatchdog() *watchdog { return &watchdog{patience: a.patience, waits: &a.waits} }

// timed charges a request to the job's share. One that has waited for a lock counts as an ordinary chunk, since the
// wait is no work for the source.
func (a *Access) timed(ctx context.Context, dog *watchdog, request func(context.Context) error) error {
	began := time.Now()
	blocks := a.blocks.Load()
	err := dog.watch(ctx, request)
	if a.Share == nil {
		return err
	}
	took := time.Since(began)
	if a.blocks.Load() != blocks {
		took = min(took, idealChunk)
	}
	a.Share.rest.extend(began, took*time.Duration(a.Share.OneIn))
	return err
}

// wait is Ask for a request that mostly waits, and so is free of the job's share.
func (a *Access) wait(ctx context.Context, request func(context.Context) error) error {
	return a.InTurn(ctx, 0, func() error { return a.newWatchdog().watch(ctx, request) })
}

// AwaitVisible is that of the reader.
func (a *Access) AwaitVisible(ctx context.Context) error { return a.wait(ctx, a.Reader.AwaitVisible) }

// Position is that of the reader.
func (a *Access) Position(ctx context.Context) (position source.Position, err error) {
	err = a.wait(ctx, func(ctx context.Context) (err error) {
		position, err = a.Reader.Position(ctx)
		return err
	})
	return position, err
}

// Plan is that of the reader.
func (a *Access) Plan(
	ctx context.Context, purpose source.Purpose, regions []source.Region,
) (extent source.Extent, err error) {
	err = a.Ask(ctx, func(ctx context.Context) (err error) {
		extent, err = a.Reader.Plan(ctx, purpose, regions)
		return err
	})
	return extent, err
}
