package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"serac/internal/task"
)

const (
	requestTimeout = 10 * time.Second
	// responseTimeout leaves time to read the metadata of a large namespace.
	responseTimeout = 2 * time.Minute
	idleTimeout     = 2 * time.Minute
	stopTimeout     = 2 * time.Second
	maxHeaderBytes  = 16 << 10
)

// startHTTP does nothing without --http-listen.
func (c *serveCommand) startHTTP(
	ctx context.Context, tlsConfig *tls.Config, routes http.Handler,
) (stop func(), err error) {
	if c.HTTPListen == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", c.HTTPListen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another host:port with --http-listen", err)
	}
	warnIfUnencrypted(slog.Default(), listener.Addr(), tlsConfig)
	if tlsConfig != nil {
		listener = tls.NewListener(listener, tlsConfig)
	}
	return inBackground(ctx, func(ctx context.Context) { serveHTTP(ctx, listener, routes) }), nil
}

// serveHTTP answers requests until ctx ends, and lets those that are under way finish.
func serveHTTP(ctx context.Context, listener net.Listener, routes http.Handler) {
	server := &http.Server{
		Handler:        routes,
		ReadTimeout:    requestTimeout,
		WriteTimeout:   responseTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ErrorLog:       slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	task.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the HTTP listener failed", "error", err)
		}
	})
	<-ctx.Done()
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if server.Shutdown(stopping) != nil {
		_ = server.Close() // only slow clients are left
	}
}
