// Package duck runs DuckDB through its C API. The database/sql driver would hold each whole result in memory.
package duck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// Database is a running DuckDB. It is safe for concurrent use.
type Database struct {
	handle      capi.Database
	memoryBytes int64
	admission   *admission
	spill       spillWatch
}

// Quote returns text as a string literal. The text must not hold a zero byte.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Open starts a database that can reach no files but its own and those in the given folders, and whose settings
// are locked, but for the limit on its temporary files.
func Open(path string, dataDirs []string, spillDir string, memoryBytes int64) (*Database, error) {
	var config capi.Config
	defer capi.DestroyConfig(&config)
	if capi.CreateConfig(&config) == capi.StateError {
		return nil, errors.New("configure DuckDB: out of memory")
	}
	for name, value := range map[string]string{
		"memory_limit": fmt.Sprintf("%dB", memoryBytes), "temp_directory": spillDir,
		"autoinstall_known_extensions": "false", "autoload_known_extensions": "false", "allow_community_extensions": "false",
		"allow_persistent_secrets": "false",
	} {
		if capi.SetConfig(config, name, value) == capi.StateError {
			return nil, fmt.Errorf("configure DuckDB: cannot set %s to %q", name, value)
		}
	}
	db := &Database{memoryBytes: memoryBytes}
	db.admission = newAdmission(memoryBytes, db.isMemoryAmple)
	var message string
	if capi.OpenExt(path, &db.handle, config, &message) == capi.StateError {
		return nil, fmt.Errorf("start DuckDB: %s", message)
	}
	if err := db.prepare(dataDirs, spillDir); err != nil {
		db.Close()
		return nil, fmt.Errorf("set up DuckDB: %w", err)
	}
	return db, nil
}

func (db *Database) prepare(dataDirs []string, spillDir string) error {
	allowed := Quote(spillDir)
	for _, dir := range dataDirs {
		allowed += ", " + Quote(dir)
	}
	conn, err := db.connect()
	if err != nil {
		return err
	}
	defer capi.Disconnect(&conn)
	if err := registerCallbacks(conn); err != nil {
		return err
	}
	var result capi.Result
	defer capi.DestroyResult(&result)
	if capi.Query(conn, `SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';
		SET allowed_configs = ['max_temp_directory_size']; SET allowed_directories = [`+allowed+`];
		SET enable_external_access = false; SET lock_configuration = true`, &result) == capi.StateError {
		return errors.New(capi.ResultError(&result))
	}
	return nil
}

func (db *Database) connect() (conn capi.Connection, err error) {
	if capi.Connect(db.handle, &conn) == capi.StateError {
		err = errors.New("cannot connect to DuckDB")
	}
	return conn, err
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
	conn, err := db.connect()
	if err != nil {
		return err
	}
	defer capi.Disconnect(&conn)
	defer watch(ctx, conn)()
	var result capi.Result
	defer capi.DestroyResult(&result)
	if capi.Query(conn, sql, &result) == capi.StateError {
		return cmp.Or(interruption(ctx), translateError(capi.ResultError(&result)))
	}
	return nil
}

// Close frees the database once its last result is closed.
func (db *Database) Close() { capi.Close(&db.handle) }
