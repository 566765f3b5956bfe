package duck

import (
	"context"
	"errors"
	"regexp"

	capi "github.com/duckdb/duckdb-go-bindings"

	"serac/internal/tempspace"
)

// readsRows finds the sources of many rows in generated SQL. Queries without any, such as most on the system
// catalogs, must go through while the engine is crowded, so that an administrator can see why.
var readsRows = regexp.MustCompile(`read_parquet\(|"heap_|generate_series\(|RECURSIVE`)

func demandOf(sql string) demand {
	if readsRows.MatchString(sql) {
		return shared
	}
	return light
}

// shortage is the failure of a run that may succeed with fewer queries beside it.
type shortage struct{ error }

func (s shortage) Unwrap() error { return s.error }

// inTurn repeats a run while it fails for what other queries hold. Each run must leave its turn if it fails.
func (db *Database) inTurn(ctx context.Context, need demand, stop func(cause error), run func(*turn) error) error {
	budget := tempspace.Of(ctx)
	if budget == nil {
		return db.withoutTurn(ctx, run)
	}
	for {
		t, err := db.admission.enter(ctx, need, stop)
		if err != nil {
			return err
		}
		db.watchSpill(budget)
		err = run(t)
		if _, isShort := errors.AsType[shortage](err); !isShort || !db.admission.wasConcurrent(t) {
			return err
		}
		// Whatever is still in use after it has failed alone belongs to idle cursors.
		if need == alone && (db.isMemoryAmple() || !db.admission.closeAbandoned(ctx)) {
			return err
		}
		need = alone
	}
}

// withoutTurn runs work that is no client's, such as replication's, at once. Its caller tries again after a shortage,
// by when active queries may have ended. Idle cursors never would, so they give way here.
func (db *Database) withoutTurn(ctx context.Context, run func(*turn) error) error {
	for {
		err := run(nil)
		if _, isShort := errors.AsType[shortage](err); !isShort {
			return err
		}
		if db.isMemoryAmple() || !db.admission.closeAbandoned(ctx) {
			return err
		}
	}
}

// isMemoryAmple reports whether queries hold less than half of the memory. Caches give way, and do not count.
func (db *Database) isMemoryAmple() bool {
	const held = `SELECT CAST(sum(memory_usage_bytes) AS BIGINT) FROM duckdb_memory()
		WHERE tag NOT IN ('BASE_TABLE', 'EXTERNAL_FILE_CACHE', 'OBJECT_CACHE')`
	conn, err := db.instance.connect()
	if err != nil {
		return false
	}
	defer db.instance.disconnect(&conn)
	var result capi.Result
	defer capi.DestroyResult(&result)
	if capi.Query(conn, held, &result) == capi.StateError {
		return false
	}
	chunk := capi.FetchChunk(result)
	defer capi.DestroyDataChunk(&chunk)
	bytes, _ := openVectors(chunk)[0].get(0).(int64)
	return bytes < db.memoryBytes/2
}
