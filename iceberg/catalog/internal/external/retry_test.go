package external

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/outage"
)

func TestWhatIsSentAgain(t *testing.T) {
	const read, write = true, false
	for name, c := range map[string]struct {
		isRead           bool
		status           int
		retryAfter, body string
		// leastPause is negative for a request that is not sent again.
		leastPause time.Duration
	}{
		"throttled write":         {write, 429, "", "", 0},
		"throttled for seconds":   {write, 429, "7", "", 7 * time.Second},
		"throttled until a time":  {read, 429, "Sat, 01 Jan 2000 00:00:20 GMT", "", 20 * time.Second},
		"throttled for too long":  {read, 429, "3600", "", -1},
		"throttled by Glue":       {write, 400, "", `{"__type": "ThrottlingException"}`, 0},
		"failed read":             {read, 503, "", "", 0},
		"hasRetryAfter write":     {write, 503, "1", "", time.Second},
		"write of unknown effect": {write, 503, "", "", -1},
		"write that timed out":    {write, 504, "1", "", -1},
		"refused read":            {read, 403, "1", "", -1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				sent := 0
				err := new(retrier).retry(t.Context(), c.isRead, func() error {
					sent++
					if sent > 1 {
						return nil
					}
					return explain(response{c.status, http.Header{"Retry-After": {c.retryAfter}}, []byte(c.body)})
				})
				require.Equal(t, c.leastPause >= 0, err == nil, err)
				require.Equal(t, c.leastPause >= 0, sent == 2)
				require.GreaterOrEqual(t, time.Since(began), c.leastPause)
			})
		})
	}
}

func TestALongPauseHoldsBackLaterRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r retrier
		sent := 0
		throttled := func() error {
			sent++
			return explain(response{status: http.StatusTooManyRequests, header: http.Header{"Retry-After": {"120"}}})
		}
		for range 2 {
			err := r.retry(t.Context(), true, throttled)
			require.True(t, outage.Is(err), err)
		}
		require.Equal(t, 1, sent)
	})
}
