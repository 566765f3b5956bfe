package external

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"serac/internal/outage"
)

// longestRetryAfter bounds the pause that a catalog can ask for.
const longestRetryAfter = 5 * time.Minute

var (
	// errNotFound is the catalog's explicit answer that a table, or its namespace, does not exist.
	errNotFound = errors.New("the catalog has no such table")
	// errOtherNotFound is any other 404. Some catalogs answer so for a missing table, but it may also be about the
	// warehouse, or come from a proxy that has lost its route.
	errOtherNotFound = fmt.Errorf("%w", ErrRefused)
)

// notFoundTypes are parts of the names of exceptions that mean errNotFound. The last is Glue's.
var notFoundTypes = []string{"NoSuchTable", "NoSuchIcebergTable", "NoSuchNamespace", "EntityNotFound"}

// response is an HTTP response that has been read to its end.
type response struct {
	status  int
	header  http.Header
	content []byte
}

// unavailable is a transient failure that the catalog has replied with.
type unavailable struct {
	detail string
	status int
	// throttled requests were turned away before they had any effect.
	throttled     bool
	hasRetryAfter bool
	retryAfter    time.Duration
}

func (u *unavailable) Error() string { return "the catalog has failed: " + u.detail }

func (u *unavailable) Unwrap() error { return outage.ErrUnavailable }

func newUnavailable(got response, detail string) *unavailable {
	u := &unavailable{detail: detail, status: got.status, throttled: got.status == http.StatusTooManyRequests}
	header := got.header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		u.hasRetryAfter = true
		u.retryAfter = time.Duration(seconds) * time.Second
	} else if when, err := http.ParseTime(header); err == nil {
		u.hasRetryAfter = true
		u.retryAfter = time.Until(when)
	}
	u.retryAfter = min(u.retryAfter, longestRetryAfter)
	return u
}

// asksForRetry reports whether even a write may be sent again. The specification allows that after a 503 only
// if the reply has Retry-After, since the write may have been made.
func (u *unavailable) asksForRetry() bool {
	return u.throttled || u.hasRetryAfter && u.status == http.StatusServiceUnavailable
}

// explain turns a REST catalog's reply that is no success into an error.
func explain(got response) error {
	var report struct {
		Error   struct{ Type, Message string }
		Type    string `json:"__type"` // these two are from the REST endpoints of AWS
		Message string
	}
	_ = json.Unmarshal(got.content, &report) // the status says enough
	return classify(got, cmp.Or(report.Error.Type, report.Type), cmp.Or(report.Error.Message, report.Message))
}

// classify returns the error for a reply, given the name of its exception. That and the message may be "".
func classify(got response, kind, message string) error {
	status := got.status
	is := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(kind, part) })
	}
	detail := strings.TrimSpace(fmt.Sprintf("%d %s %.500s", status, cmp.Or(kind, http.StatusText(status)), message))
	switch {
	case is("UnsupportedOperation", "NotImplemented"): // whatever the status
		return fmt.Errorf("%w: %s", ErrRefused, detail)
	case outage.IsStatus(status) || is("Throttling", "Timeout", "InternalService"):
		failure := newUnavailable(got, detail)
		failure.throttled = failure.throttled || is("Throttling")
		return failure
	case (status == http.StatusNotFound || status == http.StatusBadRequest) && is(notFoundTypes...):
		return fmt.Errorf("%w: %s", errNotFound, detail)
	case status == http.StatusNotFound:
		return fmt.Errorf("%w: %s", errOtherNotFound, detail)
	case status == http.StatusConflict || is("AlreadyExists", "ConcurrentModification"):
		return fmt.Errorf("%w: %s", ErrConflict, detail)
	default:
		return fmt.Errorf("%w: %s", ErrRefused, detail)
	}
}

func isAnyNotFound(err error) bool {
	return errors.Is(err, errNotFound) || errors.Is(err, errOtherNotFound)
}
