// Package outage tells a service that is down, which is worth waiting for, from one that is wrongly configured.
package outage

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"

	"serac/internal/task"
)

const (
	// StartTimeout is how long the start waits for a service's first answer, before it takes the service to be down.
	StartTimeout = 5 * time.Second

	firstPause   = 200 * time.Millisecond
	longestPause = 5 * time.Second
	remindEvery  = time.Minute
)

// ErrUnavailable means that a service has answered that it cannot serve now.
var ErrUnavailable = errors.New("the service is unavailable")

// IsStatus reports whether an HTTP status says that the server cannot serve now.
func IsStatus(status int) bool {
	if status == http.StatusNotImplemented {
		return false
	}
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests ||
		status == http.StatusRequestTimeout
}

// Is reports whether an error means that a service did not answer, or answered that it is unavailable.
// A host name that does not resolve counts, since that of a container comes and goes with it.
func Is(err error) bool {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if _, malformed := errors.AsType[*net.AddrError](err); malformed {
		return false
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		// The other operations are TLS alerts.
		return failure.Op != "remote error" && failure.Op != "local error"
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return true
	}
	_, unresolved := errors.AsType[*net.DNSError](err)
	return unresolved || errors.Is(err, ErrUnavailable) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// Await is called when a first try has failed with cause. It tries again for as long as the error is an outage, and
// logs what it is waiting for.
func Await(ctx context.Context, service string, cause error, try func(context.Context) error) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 2, MaxInterval: longestPause}
	var reminded time.Time
	for Is(cause) {
		if time.Since(reminded) >= remindEvery {
			slog.Warn("waiting for "+service, "error", cause)
			reminded = time.Now()
		}
		if !task.Sleep(ctx, pauses.NextBackOff()) {
			return ctx.Err()
		}
		cause = try(ctx)
	}
	if cause == nil {
		slog.Info(service + " is back")
	}
	return cause
}
