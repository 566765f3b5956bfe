// Package server speaks the Postgres wire protocol: logins, requests, portals and cancels. It knows no statement.
package server

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/sql"
)

const acceptRetry = 100 * time.Millisecond

var (
	errShutdown = pgerror.New(pgerror.AdminShutdown, "terminating connection due to administrator command")
	errEvicted  = pgerror.New(pgerror.TooManyConnections, "sorry, too many clients are waiting to log in").
			WithHint("Connect again.")
)

// Limits bound what clients can take.
type Limits struct {
	// The last ReservedSessions of the Sessions are for superusers.
	Sessions, ReservedSessions int
	LoginTimeout               time.Duration
	// IdleInTransactionTimeout is what sessions start with, or 0.
	IdleInTransactionTimeout time.Duration
	// TLS is nil if clients cannot have encryption. Its certificate must come from GetCertificate.
	TLS *tls.Config
	// TLSOptional admits clients that could have encryption, and do not ask for it.
	TLSOptional bool
}

type server struct {
	database *sql.Database
	limits   Limits
	// mockSaltSeed gives stable salts for roles that do not exist.
	mockSaltSeed string

	mu sync.Mutex
	// sessions are by process id.
	sessions map[uint32]*connection
}

// Serve answers clients until ctx ends. It then closes the listener, and waits until all are disconnected.
func Serve(ctx context.Context, listener net.Listener, database *sql.Database, limits Limits) {
	s := &server{database: database, limits: limits, mockSaltSeed: rand.Text(), sessions: map[uint32]*connection{}}
	var connections task.Background
	defer connections.Wait()
	serving, shutDown := context.WithCancelCause(context.WithoutCancel(ctx))
	defer shutDown(errShutdown)
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	logins := &loginQueue{size: limits.Sessions + spareConnections, grace: loginGrace}
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			slog.Warn("could not accept a connection", "error", err)
			time.Sleep(acceptRetry)
			continue
		}
		connected, hangUp := context.WithCancelCause(serving)
		c := &connection{hangUp: hangUp, portals: map[string]*portal{}}
		c.leaveLoginQueue, err = logins.enter(ctx, func() { hangUp(errEvicted) })
		if err != nil {
			hangUp(nil)
			socket.Close()
			return
		}
		connections.Go(func() { s.serve(connected, c, socket) })
	}
}

// register lets cancel requests find a connection that has a session.
func (s *server) register(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[c.session.ProcessID()] = c
}

func (s *server) endSession(c *connection) {
	if c.session == nil {
		return
	}
	s.mu.Lock()
	delete(s.sessions, c.session.ProcessID())
	s.mu.Unlock()
	defer c.session.Close()
	c.closePortals()
}

func (s *server) cancel(processID uint32, key []byte) {
	s.mu.Lock()
	c := s.sessions[processID]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(c.cancelKey, key) == 1 {
		c.interrupt(errCanceled)
	}
}
