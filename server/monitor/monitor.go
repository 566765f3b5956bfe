// Package monitor serves Prometheus metrics and a health check over HTTP.
package monitor

import (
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

// Routes returns /metrics and /healthz.
func Routes(launcher *replication.Launcher) *http.ServeMux {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{launcher}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	// A stopped subscription does not count: a restart would not mend it, and would cut off the others.
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		if _, err := launcher.List(r.Context()); err != nil {
			slog.Error("the health check failed", "error", err)
			http.Error(w, "the catalog cannot be read", http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n")) // nobody is left to tell
	})
	return routes
}
