// Package pool has the connections on which a link's tables are read, and makes a read give way to a statement that
// waits for its lock.
package pool

import (
	"context"
	"crypto/rand"
	"sync"

	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/setup"
)

// readerSettings let a bound be any date that a column can hold, and end a wait for a lock in time to report it.
var readerSettings = []string{
	"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
	"SET sql_mode = 'ALLOW_INVALID_DATES', lock_wait_timeout = 2",
}

// Pool keeps connections between calls, for as long as it has any user. It is safe for concurrent use.
type Pool struct {
	server  *publisher.Server
	watcher *watcher
	// lent has an entry for each call of Lend. It is nil if the account may have any number of connections.
	lent chan struct{}
	// asideMu lets one call of lendAside run at a time.
	asideMu sync.Mutex

	mu    sync.Mutex
	users int
	idle  []*client.Conn
}

// New does not connect.
func New(server *publisher.Server) *Pool {
	p := &Pool{server: server}
	p.watcher = &watcher{pool: p, holds: map[*hold]bool{}}
	if server.MaxConnections > 0 {
		p.lent = make(chan struct{}, setup.ReadingConnections(server))
	}
	return p
}

// Join adds a user.
func (p *Pool) Join() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users++
}

// Leave undoes Join. The last user closes the connections.
func (p *Pool) Leave() {
	var unwanted []*client.Conn
	p.mu.Lock()
	p.users--
	if p.users == 0 {
		unwanted = p.idle
		p.idle = nil
	}
	p.mu.Unlock()
	for _, conn := range unwanted {
		conn.Close()
	}
}

// Lend runs work on a connection, once the account's limit leaves room for that.
func (p *Pool) Lend(ctx context.Context, work func(*client.Conn) error) error {
	if p.lent != nil {
		select {
		case p.lent <- struct{}{}:
			defer func() { <-p.lent }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return p.run(ctx, work)
}

// lendAside runs short work on one more connection, and so never waits for a read.
func (p *Pool) lendAside(ctx context.Context, work func(*client.Conn) error) error {
	p.asideMu.Lock()
	defer p.asideMu.Unlock()
	return p.run(ctx, work)
}

// run closes the connection after an error, which ends any transaction that the work has left open.
func (p *Pool) run(ctx context.Context, work func(*client.Conn) error) error {
	conn, err := p.Take(ctx)
	if err != nil {
		return err
	}
	err = work(conn)
	switch {
	case conn.Broken:
		conn.Abort()
	case err != nil || !p.keep(conn):
		conn.Close()
	}
	return err
}

// Take returns a connection for the caller to close, whatever the account's limit.
func (p *Pool) Take(ctx context.Context) (*client.Conn, error) {
	for conn := p.takeIdle(); conn != nil; conn = p.takeIdle() {
		// The server, or a proxy, may have ended it meanwhile.
		if err := conn.Exec(ctx, "DO 0"); err == nil {
			return conn, nil
		}
		conn.Abort()
	}
	conn, err := p.server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := conn.Exec(ctx, readerSettings...); err != nil {
		conn.Close()
		return nil, err
	}
	// This tells its reads from all others in the server's list of processes.
	conn.Comment = "/* serac " + rand.Text() + " */ "
	return conn, nil
}

func (p *Pool) takeIdle() *client.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	conn := p.idle[last]
	p.idle = p.idle[:last]
	return conn
}

func (p *Pool) keep(conn *client.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users > 0 {
		p.idle = append(p.idle, conn)
	}
	return p.users > 0
}
