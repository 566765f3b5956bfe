package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"serac/internal/task"
)

// idleLifetime is how long a Pool keeps a connection that nobody uses.
const idleLifetime = 3 * time.Second

// Pool lends ordinary connections. It makes one whenever none is idle, so its users bound their number.
type Pool struct {
	dialer *Dialer

	mu sync.Mutex
	// idle ends with the connection that was used last.
	idle []*idleConn
}

type idleConn struct {
	*Conn
	expiry *time.Timer
}

// NewPool does not connect.
func NewPool(dialer *Dialer) *Pool { return &Pool{dialer: dialer} }

// Use lends a connection to work. It is closed afterwards if it is not fit for the next, as when it is in a
// transaction.
func (p *Pool) Use(ctx context.Context, work func(*Conn) error) error {
	conn, err := p.take(ctx)
	if err != nil {
		return err
	}
	err = work(conn)
	if conn.IsIdle() {
		p.keep(conn)
		return err
	}
	conn.Close(ctx)
	// Whatever has cut this connection has probably cut the others too.
	p.CloseIdle()
	return err
}

// Query is Conn.Query on any connection, for a query that takes no locks.
func (p *Pool) Query(ctx context.Context, into any, sql string) error {
	ctx, cancel := context.WithTimeout(ctx, QueryTimeout)
	defer cancel()
	return p.Use(ctx, func(conn *Conn) error { return conn.Query(ctx, into, sql) })
}

func (p *Pool) take(ctx context.Context) (*Conn, error) {
	p.mu.Lock()
	if len(p.idle) == 0 {
		p.mu.Unlock()
		return p.dialer.Connect(ctx, Ordinary)
	}
	defer p.mu.Unlock()
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	last.expiry.Stop()
	return last.Conn, nil
}

func (p *Pool) keep(conn *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := &idleConn{Conn: conn}
	kept.expiry = time.AfterFunc(idleLifetime, func() { task.Go(func() { p.expire(kept) }) })
	p.idle = append(p.idle, kept)
}

func (p *Pool) expire(kept *idleConn) {
	p.mu.Lock()
	i := slices.Index(p.idle, kept)
	if i < 0 {
		p.mu.Unlock()
		return
	}
	p.idle = slices.Delete(p.idle, i, i+1)
	p.mu.Unlock()
	kept.Close(context.Background())
}

// CloseIdle closes the connections that are not in use. The pool can still be used.
func (p *Pool) CloseIdle() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, kept := range idle {
		kept.expiry.Stop()
		kept.Close(context.Background())
	}
}
