package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	// Credentials are renewed this long before they expire, or halfway through a shorter life.
	renewalMargin = 5 * time.Minute
	// renewalPause is the least time between two renewals, in case the catalog fails or vends expired credentials.
	renewalPause  = 10 * time.Second
	sourceTimeout = time.Minute
)

// Source asks a catalog for the properties of one folder.
type Source = func(context.Context) (Properties, error)

// Lease keeps the vended credentials of one folder fresh. Each request takes them anew, since an upload may outlast
// them. An idle lease has no goroutine, timer or connection. It is safe for concurrent use.
type Lease struct {
	clouds *Clouds
	origin string
	source atomic.Pointer[Source]
	latest atomic.Pointer[grant]
	// asking holds a value while the source is being called.
	asking chan struct{}
}

// grant is one answer of the source.
type grant struct {
	properties Properties
	bucket     *Bucket
	// vended is false if Serac's own credentials are used.
	vended bool
	// renewal and expires are zero if the expiry is not known.
	renewal, expires time.Time
	denied           *atomic.Bool
}

// isAhead is true for the zero time, which stands for never.
func isAhead(end time.Time) bool { return end.IsZero() || time.Now().Before(end) }

func (g *grant) fresh() bool { return g != nil && !g.denied.Load() && isAhead(g.renewal) }

func (g *grant) usable() bool { return g != nil && !g.denied.Load() && isAhead(g.expires) }

// NewLease does not call the source yet.
func (c *Clouds) NewLease(origin string, source Source) *Lease {
	l := &Lease{clouds: c, origin: origin, asking: make(chan struct{}, 1)}
	l.SetSource(source)
	return l
}

// SetSource takes effect at the next renewal.
func (l *Lease) SetSource(source Source) { l.source.Store(&source) }

// Bucket returns the bucket for one read, write, listing or deletion.
func (l *Lease) Bucket(ctx context.Context) (*Bucket, error) {
	current, err := l.current(ctx)
	if err != nil {
		return nil, err
	}
	return current.bucket, nil
}

// Send lets a driver attempt a request and, after a denial, once more if the catalog has other credentials.
func (l *Lease) Send(ctx context.Context, attempt func(Properties) (denied bool)) error {
	first, err := l.currentVended(ctx)
	if err != nil || !attempt(first.properties) {
		return err
	}
	first.denied.Store(true)
	second, err := l.currentVended(ctx)
	if err == nil && !maps.Equal(first.properties, second.properties) {
		attempt(second.properties)
	}
	return err
}

func (l *Lease) currentVended(ctx context.Context) (*grant, error) {
	current, err := l.current(ctx)
	if err == nil && !current.vended {
		err = &failure{cause: errors.New("the catalog has stopped vending credentials")}
	}
	return current, err
}

func (l *Lease) current(ctx context.Context) (*grant, error) {
	// Only one request waits for an early renewal.
	if old := l.latest.Load(); old.fresh() || old.usable() && len(l.asking) > 0 {
		return old, nil
	}
	select {
	case l.asking <- struct{}{}:
		defer func() { <-l.asking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	old := l.latest.Load()
	if old.fresh() {
		return old, nil
	}
	next, err := l.ask(ctx)
	if err != nil {
		err = &failure{cause: fmt.Errorf("get storage credentials from the catalog: %w", err)}
		if ctx.Err() != nil || !old.usable() {
			return nil, err
		}
		slog.Warn("could not renew storage credentials before their end", "expires", old.expires, "error", err)
		next = new(*old)
		next.renewal = time.Now().Add(min(renewalPause, time.Until(old.expires)))
	}
	l.latest.Store(next)
	return next, nil
}

func (l *Lease) ask(ctx context.Context) (*grant, error) {
	origin, err := url.Parse(l.origin)
	if err != nil || !Serves(origin.Scheme) {
		return nil, fmt.Errorf("%s is not a bucket of S3, Google Cloud Storage or Azure", l.origin)
	}
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	next := &grant{bucket: &Bucket{driver: drivers[origin.Scheme], origin: origin}, denied: new(atomic.Bool)}
	bucket := next.bucket
	if bucket.cloud, err = l.clouds.cloud(bucket.driver, nil); err != nil {
		return nil, err
	}
	if next.properties, err = (*l.source.Load())(ctx); err != nil {
		return nil, err
	}
	expires, vended := bucket.cloud.Credentials(origin, next.properties)
	if !vended {
		bucket.onDenial = func() { next.denied.Store(true) }
		if home := l.clouds.home; home != nil && home.Origin() == l.origin {
			bucket.Bucket = home.Bucket
		} else {
			bucket.Bucket, err = bucket.cloud.Open(ctx, origin, next.properties, nil)
		}
		return next, err
	}
	next.vended = true
	next.expires = expires
	if !expires.IsZero() {
		left := time.Until(expires)
		next.renewal = time.Now().Add(max(left-renewalMargin, left/2, renewalPause))
	}
	bucket.Bucket, err = bucket.cloud.Open(ctx, origin, next.properties, l)
	return next, err
}

// Expiry reads a property in milliseconds since 1970.
// Anything else gives the zero time, which leaves renewal to a denial.
func Expiry(property string) time.Time {
	if milliseconds, err := strconv.ParseInt(property, 10, 64); err == nil && milliseconds > 0 {
		return time.UnixMilli(milliseconds)
	}
	return time.Time{}
}
