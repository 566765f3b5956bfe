// Package chunk reads a table in ranges of its key, each in a short transaction of its own.
//
// A range is a condition that the server evaluates, with bounds that the server has given, so Serac need not know how
// any value sorts (order.go, ranges.go, cut.go). Each call takes the table's metadata lock, and checks the definition
// under it (table.go). It lets go of the lock once a change of definition waits for it. Any other
// statement on the table, such as a TRUNCATE between two chunks, is for the stream to notice.
package chunk

import (
	"context"
	"sync"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/pool"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/scan"
	"serac/replication/source/mysql/internal/stream"
	"serac/replication/source/mysql/internal/visibility"
)

// reader implements source.Reader.
type reader struct {
	plan    *stream.Plan
	pool    *pool.Pool
	table   *stream.Table
	waiting source.Waiting
	closing sync.Once

	mu sync.Mutex
	// checked is the last definition that was found to be the followed one, or nil.
	checked *definition
}

// NewReader returns the reader for one of a plan's tables.
func NewReader(plan *stream.Plan, connections *pool.Pool, table int, waiting source.Waiting) source.Reader {
	connections.Join()
	return &reader{plan: plan, pool: connections, table: plan.Tables[table], waiting: waiting}
}

func (r *reader) Close() { r.closing.Do(r.pool.Leave) }

func (r *reader) AwaitVisible(ctx context.Context) error {
	defer r.waiting(r.table.Index, "")
	waiting := func() { r.waiting(r.table.Index, "a commit on the publisher") }
	return r.pool.Lend(ctx, func(conn *client.Conn) error {
		_, err := visibility.Await(ctx, r.plan.Start.Server, conn, waiting)
		return err
	})
}

// Position is the end of the log, since the server logs a transaction before any query sees it.
func (r *reader) Position(ctx context.Context) (position source.Position, _ error) {
	err := r.pool.Lend(ctx, func(conn *client.Conn) error {
		end, err := publisher.LogEnd(ctx, conn)
		position = r.plan.Start.Position(end)
		return err
	})
	return position, err
}

func (r *reader) Read(ctx context.Context, chunk source.Chunk, emit func(source.Change) error) error {
	rows, err := scan.New(ctx, r.plan, r.table, scan.AllColumns(r.table))
	if err != nil {
		return err
	}
	return r.withRange(ctx, chunk.Range, func(ctx context.Context, t *lockedTable, within keyRange) error {
		clauses, err := t.clauses(within)
		if err != nil {
			return err
		}
		return rows.Run(ctx, t.conn, clauses, emit)
	})
}
