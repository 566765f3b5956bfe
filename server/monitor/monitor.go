// Package monitor serves Prometheus metrics and a health check over HTTP.
package monitor

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"serac/replication"
)

const (
	maxScrapes     = 4
	requestTimeout = 10 * time.Second
)

// Subscriptions are what is monitored.
type Subscriptions interface {
	List(ctx context.Context) ([]replication.Summary, error)
	// Measure asks the sources for each subscription's Backlog.
	Measure(ctx context.Context, summaries []replication.Summary)
}

// Routes returns /metrics and /healthz.
func Routes(subscriptions Subscriptions) *http.ServeMux {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{subscriptions}, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	// A stopped subscription does not count: a restart would not mend it, and would cut off the others.
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		if _, err := subscriptions.List(r.Context()); err != nil {
			slog.Error("the health check failed", "error", err)
			http.Error(w, "the catalog cannot be read", http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n")) // it fails only if the client has gone
	})
	return routes
}
