package external

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// A request is sent again for busyPatience if the catalog asks for that, and a read for failurePatience if it
	// fails.
	busyPatience    = time.Minute
	failurePatience = 2 * time.Second
	firstPause      = 100 * time.Millisecond
	longestPause    = 10 * time.Second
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

// persist repeats an exchange while the catalog is unavailable, where that is safe.
func (r *retrier) persist(ctx context.Context, isRead bool, exchange func() error) error {
	began := time.Now()
	pauses := backoff.ExponentialBackOff{
		InitialInterval:     firstPause,
		RandomizationFactor: 0.5,
		Multiplier:          2,
		MaxInterval:         longestPause,
	}
	for {
		if held := r.hold.Load(); held != nil && time.Now().Before(held.until) {
			if held.until.Sub(began) > busyPatience || !sleep(ctx, time.Until(held.until)) {
				return cmp.Or[error](cancellation(ctx), held.cause)
			}
		}
		err := exchange()
		failure, failed := errors.AsType[*unavailable](err)
		if !failed {
			return err
		}
		if failure.invited {
			r.hold.Store(&hold{until: time.Now().Add(failure.retryAfter), cause: failure})
		}
		var patience time.Duration
		if failure.asksForRetry() {
			patience = busyPatience
		} else if isRead {
			patience = failurePatience
		}
		pause := pauses.NextBackOff()
		if time.Since(began)+pause > patience || !sleep(ctx, pause) {
			return cmp.Or(cancellation(ctx), err)
		}
	}
}

// sleep reports whether ctx has lasted.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// cancellation is nil after a deadline, which the catalog's last reply explains better.
func cancellation(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return nil
}
