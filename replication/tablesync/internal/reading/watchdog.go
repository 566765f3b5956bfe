package reading

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"serac/internal/task"
)

// A request may get nothing from the source for firstPatience. That doubles with each failure, up to mostDoublings
// times, so that a row filter which finds nothing for long still comes to an end.
const (
	firstPatience = time.Minute
	mostDoublings = 10
)

// ErrStalled means that the source has been silent for too long.
var ErrStalled = errors.New("the copy has stalled")

// watchdog ends one request to the source that shows no sign of life.
// A row is one, and so is a wait that the source explains.
type watchdog struct {
	patience time.Duration
	waits    *atomic.Int64
	// steps rises before and after each row is handled. So it is odd while the time is Serac's own.
	steps atomic.Int64
}

// watch runs work, which must end soon after its context.
func (d *watchdog) watch(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	task.Go(func() {
		if d.awaitStall(ctx) {
			cancel(ErrStalled)
		}
	})
	err := work(ctx)
	if err != nil && errors.Is(context.Cause(ctx), ErrStalled) {
		return fmt.Errorf("%w: the publisher has sent nothing for %v", ErrStalled, d.patience)
	}
	return err
}

// awaitStall reports false if the context ends first.
func (d *watchdog) awaitStall(ctx context.Context) bool {
	const checks = 4
	ticker := time.NewTicker(d.patience / checks)
	defer ticker.Stop()
	signs := d.waits.Load()
	for silent := 0; silent < checks; {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
		steps := d.steps.Load()
		latest := steps + d.waits.Load()
		if latest == signs && steps%2 == 0 {
			silent++
		} else {
			silent = 0
		}
		signs = latest
	}
	return true
}
