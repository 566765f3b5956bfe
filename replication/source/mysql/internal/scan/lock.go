package scan

import (
	"context"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/stream"
)

// errRedefined means that this link cannot read the table any more, and that a new review will tell what has become of
// it.
var errRedefined = fmt.Errorf("%w: %w", source.ErrChanged, source.ErrSnapshotOutdated)

// LockSQL takes the metadata lock that a reader of a table needs, until the end of the transaction. It reads no row.
func LockSQL(t *stream.Table) string {
	return "SELECT 1 FROM " + catalog.QuoteTable(t.Now.Name) + " LIMIT 0"
}

// Lock runs LockSQL. It waits for as long as another session keeps readers from the table.
func Lock(ctx context.Context, conn *client.Conn, t *stream.Table, waiting source.Waiting) error {
	err := conn.Exec(ctx, LockSQL(t))
	if !client.HasCode(err, mysql.ER_LOCK_WAIT_TIMEOUT) {
		return err
	}
	defer waiting(t.Index, "")
	for client.HasCode(err, mysql.ER_LOCK_WAIT_TIMEOUT) {
		waiting(t.Index, "a metadata lock on the publisher")
		err = conn.Exec(ctx, LockSQL(t))
	}
	return err
}

// CheckDefinition fails unless the table is still as it is followed. The connection must hold its lock.
func CheckDefinition(ctx context.Context, server *publisher.Server, conn *client.Conn, t *stream.Table) error {
	now, err := catalog.ReadDefinition(ctx, server, conn, t.Now.Name)
	if err == nil && !t.Now.Equals(now) {
		return errRedefined
	}
	return err
}

// Explain turns the server's errors for a table that has changed into Serac's, and leaves others as they are.
func Explain(err error) error {
	switch {
	case client.HasCode(err, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR):
		return errRedefined
	case client.HasCode(err, mysql.ER_TABLE_DEF_CHANGED):
		return source.ErrSnapshotOutdated
	default:
		return err
	}
}
