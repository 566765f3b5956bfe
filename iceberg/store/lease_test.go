package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
)

// paperCloud has S3's properties, and no client.
type paperCloud struct{ s3Cloud }

func (*paperCloud) Open(context.Context, *url.URL, Properties, *Lease) (*blob.Bucket, error) {
	return &blob.Bucket{}, nil
}

// catalog numbers the keys that it vends.
type catalog struct {
	*Lease
	t        *testing.T
	lifetime time.Duration
	calls    int
	err      error
	// hold delays an answer until it is closed.
	hold chan struct{}
}

// withCatalog runs a test on a simulated clock.
func withCatalog(t *testing.T, lifetime time.Duration, test func(*testing.T, *catalog)) {
	synctest.Test(t, func(t *testing.T) {
		c := &catalog{t: t, lifetime: lifetime}
		clouds := &Clouds{clouds: map[*Driver]Cloud{drivers["s3"]: &paperCloud{}}}
		c.Lease = clouds.NewLease("s3://lake", func(context.Context) (Properties, error) {
			c.calls++
			if c.hold != nil {
				<-c.hold
			}
			vended := Properties{"s3.access-key-id": strconv.Itoa(c.calls)}
			if c.lifetime != 0 {
				vended["s3.session-token-expires-at-ms"] = fmt.Sprint(time.Now().Add(c.lifetime).UnixMilli())
			}
			return vended, c.err
		})
		test(t, c)
	})
}

// send returns the keys of a request's attempts, of which the store denies the first few.
func (c *catalog) send(denials int) (keys []string) {
	assert.NoError(c.t, c.Send(c.t.Context(), func(vended Properties) bool {
		keys = append(keys, vended["s3.access-key-id"])
		return len(keys) <= denials
	}))
	return keys
}

func TestCredentialsAreRenewedBeforeTheirEnd(t *testing.T) {
	for lifetime, renewal := range map[time.Duration]time.Duration{
		time.Hour:       55 * time.Minute,
		2 * time.Minute: time.Minute,
		-time.Hour:      renewalPause,
	} {
		withCatalog(t, lifetime, func(t *testing.T, c *catalog) {
			require.Zero(t, c.calls)
			require.Equal(t, []string{"1"}, c.send(0))
			time.Sleep(renewal - time.Second)
			require.Equal(t, []string{"1"}, c.send(0))
			time.Sleep(time.Second)
			require.Equal(t, []string{"2"}, c.send(0))
		})
	}
}

func TestADenialRenewsOnce(t *testing.T) {
	withCatalog(t, 0, func(t *testing.T, c *catalog) {
		require.Equal(t, []string{"1", "2"}, c.send(1))
		time.Sleep(1000 * time.Hour)
		require.Equal(t, []string{"2", "3"}, c.send(100))
		c.SetSource(func(context.Context) (Properties, error) { return Properties{"s3.access-key-id": "3"}, nil })
		require.Equal(t, []string{"3"}, c.send(100), "the same key is not tried again")
	})
}

func TestCredentialsOutlastAFailingCatalog(t *testing.T) {
	withCatalog(t, time.Hour, func(t *testing.T, c *catalog) {
		c.send(0)
		c.err = fmt.Errorf("no such table: %w", fs.ErrNotExist)
		time.Sleep(56 * time.Minute)
		require.Equal(t, []string{"1", "1"}, append(c.send(0), c.send(0)...))
		require.Equal(t, 2, c.calls)
		time.Sleep(4 * time.Minute)
		_, err := c.Bucket(t.Context())
		require.ErrorContains(t, err, "get storage credentials from the catalog: no such table")
		require.False(t, errors.Is(err, fs.ErrNotExist), "no file is lost")
		c.err = nil
		require.Equal(t, []string{"4"}, c.send(0))
	})
}

func TestRequestsShareOneCall(t *testing.T) {
	withCatalog(t, time.Hour, func(t *testing.T, c *catalog) {
		c.hold = make(chan struct{})
		var requests sync.WaitGroup
		for range 50 {
			requests.Go(func() { assert.Equal(t, []string{"1"}, c.send(0)) })
		}
		synctest.Wait()
		impatient, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := c.Bucket(impatient)
		require.ErrorIs(t, err, context.Canceled)
		close(c.hold)
		requests.Wait()

		time.Sleep(56 * time.Minute)
		c.hold = make(chan struct{})
		requests.Go(func() { assert.Equal(t, []string{"2"}, c.send(0)) })
		synctest.Wait()
		require.Equal(t, []string{"1"}, c.send(0), "an early renewal holds up no other request")
		close(c.hold)
		requests.Wait()
	})
}
