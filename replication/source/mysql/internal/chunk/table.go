package chunk

import (
	"context"
	"regexp"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/scan"
)

// definition is what a reader knows of its table beyond the fingerprint. It does not change once it is made.
type definition struct {
	*catalog.Fingerprint
	// shown is the table's CREATE TABLE. While that stays the same, so does all the rest.
	shown string
	// collations are by a column's name.
	collations map[string]string
	// index is the hint that makes the server use the key's index, or "" if it cannot.
	index string
	order order
}

// lockedTable is a table whose metadata lock a connection holds, in a transaction.
type lockedTable struct {
	*definition
	conn *client.Conn
}

// withTable runs work in a transaction, under the table's lock. The read view begins with the first query of rows.
func (r *reader) withTable(ctx context.Context, work func(context.Context, *lockedTable) error) error {
	err := r.pool.Lend(ctx, func(conn *client.Conn) error {
		if err := conn.Exec(ctx, "START TRANSACTION"); err != nil {
			return err
		}
		if err := scan.Lock(ctx, conn, r.table, r.waiting); err != nil {
			return err
		}
		err := r.pool.Watch(ctx, conn, r.table, r.waiting, func(ctx context.Context) error {
			found, err := r.checkDefinition(ctx, conn)
			if err != nil {
				return err
			}
			return work(ctx, &lockedTable{definition: found, conn: conn})
		})
		if err != nil {
			return err
		}
		return conn.Exec(ctx, "COMMIT AND NO CHAIN NO RELEASE")
	})
	return scan.Explain(err)
}

// withRange is withTable for work on a range.
func (r *reader) withRange(
	ctx context.Context, text source.Range, work func(context.Context, *lockedTable, keyRange) error,
) error {
	within, err := parseRange(text)
	if err != nil {
		return err
	}
	return r.withTable(ctx, func(ctx context.Context, t *lockedTable) error {
		// In another order, the same bounds would have other rows between them.
		if within.Order != t.order.String() {
			return source.ErrSnapshotOutdated
		}
		return work(ctx, t, within)
	})
}

// nextAutoIncrement matches the one part of a CREATE TABLE that an insert changes.
var nextAutoIncrement = regexp.MustCompile(`(\n\) ENGINE=\w+) AUTO_INCREMENT=\d+`)

// checkDefinition fails unless the table is still as it is followed. The connection must hold its lock.
func (r *reader) checkDefinition(ctx context.Context, conn *client.Conn) (*definition, error) {
	followed := r.table.Now
	answer, err := conn.QueryRow(ctx, "SHOW CREATE TABLE "+catalog.QuoteTable(followed.Name))
	if err != nil {
		return nil, err
	}
	shown := nextAutoIncrement.ReplaceAllString(answer[1], "$1")
	r.mu.Lock()
	checked := r.checked
	r.mu.Unlock()
	if checked != nil && checked.shown == shown {
		return checked, nil
	}
	if err := scan.CheckDefinition(ctx, r.plan.Start.Server, conn, r.table); err != nil {
		return nil, err
	}
	checked = &definition{Fingerprint: followed, shown: shown}
	if err := checked.readOrder(ctx, conn); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checked = checked
	return checked, nil
}

func (d *definition) from() string { return "FROM " + catalog.QuoteTable(d.Name) }
