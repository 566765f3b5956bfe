package client

import (
	"context"
	"sync"
	"time"
)

// QueryTimeout limits the queries that take no locks, so only a lost connection should reach it.
const QueryTimeout = 2 * time.Minute

// Shared is a connection that several goroutines use in turn.
type Shared struct {
	mu   sync.Mutex
	conn *Conn
}

// Share takes over a connection.
func Share(conn *Conn) *Shared { return &Shared{conn: conn} }

// Close closes the connection at once, even if it is in use.
func (s *Shared) Close() { s.conn.Close(context.Background()) }

// Use waits for its turn, and then gives work the connection for up to QueryTimeout.
func (s *Shared) Use(ctx context.Context, work func(context.Context, *Conn) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, QueryTimeout)
	defer cancel()
	return work(ctx, s.conn)
}
