package snapshot

import (
	"context"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/setup"
)

// readers is the pool of connections whose transactions make up a snapshot.
type readers struct {
	all  []*client.Conn
	idle chan *client.Conn
}

func newReaders() *readers { return &readers{idle: make(chan *client.Conn, setup.MaxReaders)} }

// connect makes one connection, or all that a parallel copy uses.
func (r *readers) connect(ctx context.Context, server *publisher.Server, parallel bool) error {
	for len(r.all) == 0 || parallel && len(r.all) < setup.MaxReaders {
		conn, err := server.Connect(ctx)
		if err != nil {
			return err
		}
		r.all = append(r.all, conn)
		r.idle <- conn
		if err := conn.Exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"); err != nil {
			return err
		}
	}
	return nil
}

// begin starts the read views, in the order of all.
func (r *readers) begin(ctx context.Context) error {
	for _, conn := range r.all {
		if err := conn.Exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT", "SAVEPOINT unlocked"); err != nil {
			return err
		}
	}
	return nil
}

// lend runs work on a connection that is free. Afterwards it rolls back to the savepoint, which releases the metadata
// locks and keeps the read view. So a long copy holds up an ALTER only of the tables that it is reading.
func (r *readers) lend(ctx context.Context, work func(*client.Conn) error) error {
	var conn *client.Conn
	select {
	case conn = <-r.idle:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { r.idle <- conn }()
	// An earlier part was given up half-way, and the read view was lost with its connection.
	if conn.Broken {
		return source.ErrSnapshotOutdated
	}
	err := work(conn)
	if !conn.Broken {
		conn.Broken = conn.Exec(ctx, "ROLLBACK TO SAVEPOINT unlocked") != nil
	}
	if conn.Broken {
		conn.Abort()
	}
	return err
}

func (r *readers) close() {
	for _, conn := range r.all {
		conn.Close()
	}
}
