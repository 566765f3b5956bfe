// Package gcs registers Google Cloud Storage with package store, as gs://.
package gcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"serac/iceberg/store"
	"serac/internal/outage"
)

func init() {
	store.Register(&store.Driver{
		New:        newCloud,
		SmallParts: true,
		CredentialsAdvice: "set GOOGLE_APPLICATION_CREDENTIALS, run gcloud auth application-default login, " +
			"or give the machine a service account",
		AddressAdvice: "check that Google Cloud Storage can be reached",
	}, "gs")
}

const (
	tokenProperty = "gcs.oauth2.token"
	hostProperty  = "gcs.service.host"

	// The SDK would otherwise repeat a read for ever.
	attempts        = 4
	idleConnections = 32
	tokenTimeout    = 30 * time.Second
)

var errNoCredentials = errors.New("no Google credentials")

// cloud does not use gocloud's URL opener, which prints a failure to find credentials and goes on without them.
type cloud struct {
	// emulator is a URL, or empty.
	emulator  string
	transport http.RoundTripper

	mu     sync.Mutex
	tokens oauth2.TokenSource
}

func newCloud(parameters url.Values) (store.Cloud, error) {
	if len(parameters) > 0 {
		return nil, errors.New("a gs:// URL takes no parameters; for an emulator, set STORAGE_EMULATOR_HOST")
	}
	emulator := os.Getenv("STORAGE_EMULATOR_HOST")
	if emulator != "" && !strings.Contains(emulator, "://") {
		emulator = "http://" + emulator
	}
	return &cloud{emulator: emulator, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute,
	}}, nil
}

func (c *cloud) Origin(warehouse *url.URL) (*url.URL, error) {
	return &url.URL{Scheme: "gs", Host: warehouse.Host}, nil
}

// ownTokens looks for credentials at their first use, and again for as long as there are none.
func (c *cloud) ownTokens() (_ oauth2.TokenSource, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tokens == nil {
		ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: tokenTimeout})
		if c.tokens, err = google.DefaultTokenSource(ctx, storage.ScopeReadWrite); err != nil {
			return nil, fmt.Errorf("%w: %w", errNoCredentials, err)
		}
	}
	return c.tokens, nil
}

func (c *cloud) Token() (*oauth2.Token, error) {
	tokens, err := c.ownTokens()
	if err != nil {
		return nil, err
	}
	return tokens.Token()
}

func (c *cloud) Open(
	ctx context.Context, origin *url.URL, vended store.Properties, lease *store.Lease,
) (*blob.Bucket, error) {
	host := c.emulator
	transport := c.transport
	switch {
	case lease != nil:
		// Serac's own token never goes to a host that a catalog names.
		host = cmp.Or(vended[hostProperty], host)
		transport = leased{lease, transport}
	case host == "" || os.Getenv("GOOGLE_APPLICATION_CREDENTIALS") != "":
		transport = &oauth2.Transport{Source: c, Base: transport}
	}
	// The SDK is to look for no credentials of its own.
	options := []option.ClientOption{
		option.WithoutAuthentication(),
		option.WithHTTPClient(&http.Client{Transport: transport}), storage.WithJSONReads(),
	}
	if host != "" {
		options = append(options, option.WithEndpoint(strings.TrimRight(host, "/")+"/storage/v1/"))
	}
	client, err := storage.NewClient(context.WithoutCancel(ctx), options...)
	if err != nil {
		return nil, err
	}
	// A file has one writer, so a write can be repeated.
	client.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(attempts),
		storage.WithBackoff(gax.Backoff{Initial: 200 * time.Millisecond, Max: 10 * time.Second}))
	return gcsblob.OpenBucket(ctx, nil, origin.Host, &gcsblob.Options{Client: client})
}

// leased gives each request the lease's token.
type leased struct {
	lease *store.Lease
	base  http.RoundTripper
}

func (l leased) RoundTrip(original *http.Request) (response *http.Response, err error) {
	unsent := original.Body
	leaseErr := l.lease.Send(original.Context(), func(vended store.Properties) bool {
		request := original.Clone(original.Context())
		if response != nil && original.Body != nil {
			if original.GetBody == nil {
				return false
			}
			if request.Body, err = original.GetBody(); err != nil {
				return false
			}
		}
		if response != nil {
			response.Body.Close()
		}
		request.Header.Set("Authorization", "Bearer "+vended[tokenProperty])
		unsent = nil
		response, err = l.base.RoundTrip(request) //nolint:bodyclose // it is returned
		return err == nil && denies(response.StatusCode)
	})
	if unsent != nil {
		unsent.Close()
	}
	err = cmp.Or(leaseErr, err)
	if err != nil && response != nil {
		response.Body.Close()
		return nil, err
	}
	return response, err
}

func (c *cloud) Credentials(_ *url.URL, vended store.Properties) (time.Time, bool) {
	return store.Expiry(vended[tokenProperty+"-expires-at"]), vended[tokenProperty] != ""
}

func denies(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

func (c *cloud) Classify(err error) (string, error) {
	if refusal, found := errors.AsType[*oauth2.RetrieveError](err); found {
		if status := refusal.Response.StatusCode; denies(status) || status == http.StatusBadRequest {
			return "", fs.ErrPermission
		}
		return "", nil
	}
	status := 0
	if reply, found := errors.AsType[*googleapi.Error](err); found {
		status = reply.Code
	}
	switch {
	case denies(status), errors.Is(err, errNoCredentials):
		return "", fs.ErrPermission
	// A write's 404 may be about an upload that Google has given up.
	case errors.Is(err, storage.ErrObjectNotExist), errors.Is(err, storage.ErrBucketNotExist):
		return "", fs.ErrNotExist
	case status == http.StatusRequestedRangeNotSatisfiable:
		return "", store.ErrTooShort
	case outage.IsStatus(status):
		return "", outage.ErrUnavailable
	default:
		return "", nil
	}
}

func (c *cloud) ReaderProperties(*url.URL) store.Properties {
	if c.emulator == "" || strings.ContainsAny(c.emulator, "@?") {
		return store.Properties{}
	}
	return store.Properties{hostProperty: c.emulator}
}
