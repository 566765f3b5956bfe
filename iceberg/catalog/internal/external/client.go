package external

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"
)

const (
	requestTimeout = time.Minute
	maxReplyBytes  = 64 << 20
	// statusTokenExpired is Iceberg's own.
	statusTokenExpired = 419
)

// client exchanges JSON with a REST catalog.
type client struct {
	retrier
	headers http.Header
	// login is nil if the catalog needs none.
	login login
}

// httpClient follows no redirect, which would turn a commit into a GET, and carry the credentials elsewhere.
var httpClient = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// call sends request as JSON, and decodes the response into reply. Either may be nil.
func (c *client) call(
	ctx context.Context, method, address string, headers http.Header, request, reply any,
) (err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	var content []byte
	err = c.retry(ctx, method == http.MethodGet, func() (err error) {
		content, err = c.exchange(ctx, method, address, headers, body)
		return err
	})
	if err != nil {
		return err
	}
	if reply != nil && json.Unmarshal(content, reply) != nil {
		return fmt.Errorf("the reply to %s %s is not that of a catalog", method, address)
	}
	return nil
}

// exchange sends a request, and sends it again with a new token if the old one is turned down.
func (c *client) exchange(
	ctx context.Context, method, address string, headers http.Header, body []byte,
) ([]byte, error) {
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
	return fetch(request)
}

// fetch sends a request, and reads its reply up to maxReplyBytes.
func fetch(request *http.Request) (response, error) {
	answer, err := httpClient.Do(request)
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	content, err := io.ReadAll(http.MaxBytesReader(nil, answer.Body, maxReplyBytes))
	return response{answer.StatusCode, answer.Header, content}, err
}
