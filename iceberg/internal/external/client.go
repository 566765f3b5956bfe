package external

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	requestTimeout = time.Minute
	maxReplyBytes  = 64 << 20
	// statusTokenExpired is Iceberg's own.
	statusTokenExpired = 419

	// A request is sent again for busyPatience if the catalog asks for that, and a read for failurePatience if it fails.
	busyPatience    = time.Minute
	failurePatience = 2 * time.Second
	firstPause      = 100 * time.Millisecond
	longestPause    = 10 * time.Second
)

// client exchanges JSON with a catalog.
type client struct {
	headers http.Header
	// login is nil if the catalog needs none.
	login login
	// hold is the latest reply with Retry-After, which holds back all requests.
	hold atomic.Pointer[hold]
}

type hold struct {
	until time.Time
	cause *unavailable
}

// A redirect would turn a commit into a GET, and carry the credentials elsewhere.
var httpClient = &http.Client{Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// call leaves out a request that is nil, and ignores the reply if that is.
func (c *client) call(ctx context.Context, method, address string, headers http.Header, request, reply any) (err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	content, err := c.persist(ctx, isRead(method, headers), func() ([]byte, error) {
		return c.exchange(ctx, method, address, headers, body)
	})
	if err != nil {
		return err
	}
	if reply != nil && json.Unmarshal(content, reply) != nil {
		return fmt.Errorf("the reply to %s %s is not that of a catalog", method, address)
	}
	return nil
}

// isRead knows that Glue takes everything as a POST.
func isRead(method string, headers http.Header) bool {
	return method == http.MethodGet || strings.HasPrefix(headers.Get("X-Amz-Target"), "AWSGlue.Get")
}

// persist repeats an exchange while the catalog is unavailable, where that is safe.
func (c *client) persist(ctx context.Context, isRead bool, exchange func() ([]byte, error)) ([]byte, error) {
	began := time.Now()
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPause, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: longestPause}
	for {
		if held := c.hold.Load(); held != nil && time.Now().Before(held.until) {
			if held.until.Sub(began) > busyPatience || !sleep(ctx, time.Until(held.until)) {
				return nil, cmp.Or[error](cancellation(ctx), held.cause)
			}
		}
		content, err := exchange()
		failure, failed := errors.AsType[*unavailable](err)
		if !failed {
			return content, err
		}
		if failure.invited {
			c.hold.Store(&hold{time.Now().Add(failure.retryAfter), failure})
		}
		var patience time.Duration
		if failure.asksForRetry() {
			patience = busyPatience
		} else if isRead {
			patience = failurePatience
		}
		pause := pauses.NextBackOff()
		if time.Since(began)+pause > patience || !sleep(ctx, pause) {
			return nil, cmp.Or(cancellation(ctx), err)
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

// exchange sends a request, and sends it again with a new token if the old one is turned down.
func (c *client) exchange(ctx context.Context, method, address string, headers http.Header, body []byte) ([]byte, error) {
	got, err := c.send(ctx, method, address, headers, body)
	if (got.status == http.StatusUnauthorized || got.status == statusTokenExpired) && c.login != nil {
		c.login.forget()
		got, err = c.send(ctx, method, address, headers, body)
	}
	if err != nil {
		return nil, fmt.Errorf("ask the catalog: %w", err)
	}
	if got.status >= http.StatusMultipleChoices {
		return nil, explain(got)
	}
	return got.content, nil
}

func (c *client) send(ctx context.Context, method, address string, headers http.Header, body []byte) (response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return response{}, err
	}
	maps.Copy(request.Header, c.headers)
	maps.Copy(request.Header, headers)
	if c.login != nil {
		if err := c.login.authorize(request, body); err != nil {
			return response{}, err
		}
	}
	answer, err := httpClient.Do(request)
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	content, err := io.ReadAll(http.MaxBytesReader(nil, answer.Body, maxReplyBytes))
	return response{answer.StatusCode, answer.Header, content}, err
}
