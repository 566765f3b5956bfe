// Package duck runs DuckDB through its C API. The database/sql driver would hold each whole result in memory.
package duck

import (
	"cmp"
	"context"
	"strings"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// Database is a running DuckDB. It is safe for concurrent use.
type Database struct {
	instance    instance
	memoryBytes int64
	admission   *admission
	spill       spillWatch
}

// Quote returns text as a string literal. The text must not hold a zero byte.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Open starts a database that can reach no files but its own and those in the given folders, and whose settings
// are locked, but for the limit on its temporary files.
func Open(path string, dataDirs []string, spillDir string, memoryBytes int64) (*Database, error) {
	db := &Database{memoryBytes: memoryBytes}
	db.instance = instance{path: path, dataDirs: dataDirs, spillDir: spillDir, memoryBytes: memoryBytes}
	db.admission = newAdmission(memoryBytes, db.isMemoryAmple)
	if err := db.instance.open(); err != nil {
		return nil, err
	}
	return db, nil
}

// Exec runs statements in one transaction. They wait for no turn, unless they have run out of memory.
func (db *Database) Exec(ctx context.Context, statements ...string) error {
	if len(statements) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := func(cause error) { cancel(stopped{cause}) }
	return db.inTurn(ctx, light, stop, func(t *turn) error {
		defer db.admission.leave(t)
		return db.exec(ctx, "BEGIN; "+strings.Join(statements, "; ")+"; COMMIT")
	})
}

func (db *Database) exec(ctx context.Context, sql string) error {
	conn, err := db.instance.connect()
	if err != nil {
		return err
	}
	defer db.instance.disconnect(&conn)
	defer watch(ctx, conn)()
	var result capi.Result
	defer capi.DestroyResult(&result)
	if capi.Query(conn, sql, &result) == capi.StateError {
		message := capi.ResultError(&result)
		db.restartIfFatal(message)
		return cmp.Or(interruption(ctx), translateError(message))
	}
	return nil
}

// Close frees the database once its last result is closed.
func (db *Database) Close() { db.instance.close() }
