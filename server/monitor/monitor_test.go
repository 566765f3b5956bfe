package monitor

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication"
	"serac/replication/source"
)

type fakeSubscriptions struct {
	summaries []replication.Summary
	err       error
}

func (f fakeSubscriptions) List(context.Context) ([]replication.Summary, error) {
	return f.summaries, f.err
}

// Measure hears only from the source of the first subscription.
func (fakeSubscriptions) Measure(_ context.Context, summaries []replication.Summary) {
	summaries[0].Backlog = &source.Backlog{BehindBytes: 7, RetainedBytes: 9}
}

func get(t *testing.T, subscriptions Subscriptions, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	Routes(subscriptions).ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
	return response
}

func TestMetricsShowWhatIsKnownOfEachSubscription(t *testing.T) {
	summaries := []replication.Summary{{State: replication.Streaming}, {State: replication.Stopped}}
	summaries[0].Name = "shop"
	summaries[1].Name = "crm"
	summaries[1].Failures.WhileCopying = 1
	summaries[1].Failures.WhileApplying = 2
	subscriptions := fakeSubscriptions{summaries: summaries}

	metrics := get(t, subscriptions, "/metrics").Body.String()
	require.Contains(t, metrics, `serac_subscription_state{state="streaming",subscription="shop"} 1`)
	require.Contains(t, metrics, `serac_subscription_state{state="streaming",subscription="crm"} 0`)
	require.Contains(t, metrics, `serac_subscription_errors_total{subscription="crm"} 3`)
	require.Contains(t, metrics, `serac_subscription_lag_bytes{subscription="shop"} 7`)
	require.NotContains(t, metrics, `serac_subscription_lag_bytes{subscription="crm"}`)
	require.Equal(t, http.StatusOK, get(t, subscriptions, "/healthz").Code, "a stopped subscription does not count")
}

func TestAnUnreadableCatalogIsUnhealthy(t *testing.T) {
	broken := fakeSubscriptions{err: errors.New("the catalog is down")}
	require.Equal(t, http.StatusServiceUnavailable, get(t, broken, "/healthz").Code)
	require.Equal(t, http.StatusInternalServerError, get(t, broken, "/metrics").Code)
}
