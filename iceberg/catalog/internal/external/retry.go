package external

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"serac/internal/task"
)

const (
	// busyTimeout is how long any request is repeated while the catalog asks for that.
	busyTimeout = time.Minute
	// failureTimeout is how long a read is repeated after other transient failures.
	failureTimeout = 2 * time.Second
	firstPause     = 100 * time.Millisecond
	longestPause   = 10 * time.Second
)

// retrier decides which requests to one catalog are sent again, and when.
type retrier struct {
	// hold is the latest reply with Retry-After, which holds back all requests.
	hold atomic.Pointer[hold]
}

type hold struct {
	until time.Time
	cause *unavailable
}

// retry repeats an exchange while the catalog is unavailable, where that is safe.
func (r *retrier) retry(ctx context.Context, isRead bool, exchange func() error) error {
	began := time.Now()
	pauses := backoff.ExponentialBackOff{
		InitialInterval:     firstPause,
		RandomizationFactor: 0.5,
		Multiplier:          2,
		MaxInterval:         longestPause,
	}
	for {
		if held := r.hold.Load(); held != nil && time.Now().Before(held.until) {
			if held.until.Sub(began) > busyTimeout || !task.Sleep(ctx, time.Until(held.until)) {
				return cmp.Or[error](cancellation(ctx), held.cause)
			}
		}
		err := exchange()
		failure, failed := errors.AsType[*unavailable](err)
		if !failed {
			return err
		}
		if failure.hasRetryAfter {
			r.hold.Store(&hold{until: time.Now().Add(failure.retryAfter), cause: failure})
		}
		var timeout time.Duration
		if failure.asksForRetry() {
			timeout = busyTimeout
		} else if isRead {
			timeout = failureTimeout
		}
		pause := pauses.NextBackOff()
		if time.Since(began)+pause > timeout || !task.Sleep(ctx, pause) {
			return cmp.Or(cancellation(ctx), err)
		}
	}
}

// cancellation returns the error of a canceled context. After a deadline it returns nil, since the catalog's last
// reply says more.
func cancellation(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return nil
}
