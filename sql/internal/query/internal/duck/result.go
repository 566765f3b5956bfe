package duck

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// interruptEvery repeats an interrupt, since DuckDB forgets one that arrives between two steps of a query.
const interruptEvery = 10 * time.Millisecond

// Result streams the rows of a query. DuckDB runs only a little ahead of the reader.
type Result struct {
	db *Database
	// ctx is the caller's, but stop cancels it too, with a stopped cause.
	ctx       context.Context
	cancel    context.CancelCauseFunc
	sql       string
	functions *Functions

	// mu is held during calls into DuckDB, and guards the run's fields below.
	mu      sync.Mutex
	running bool
	// turn is nil unless the query is a client's.
	turn      *turn
	conn      capi.Connection
	statement capi.PreparedStatement
	result    capi.Result
	// unwatch returns once nothing can interrupt conn any more.
	unwatch func()

	// The rest is the reader's own. The chunk outlasts the run, and err is what follows its rows.
	chunk     capi.DataChunk
	vectors   []vector
	row, rows int
	err       error
}

// stopped is why a query was ended for the sake of others.
type stopped struct{ error }

// interruption returns nil while a query may go on.
func interruption(ctx context.Context) error {
	if cause, ok := errors.AsType[stopped](context.Cause(ctx)); ok {
		return cause.error
	}
	return ctx.Err()
}

// Query starts a statement, which waits for its turn if it is a client's.
// The context cancels it until the result is closed.
func (db *Database) Query(ctx context.Context, sql string, functions *Functions) (*Result, error) {
	r := &Result{db: db, sql: sql, functions: functions}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	if err := db.inTurn(r.ctx, demandOf(sql), r.stop, r.start); err != nil {
		err = cmp.Or(interruption(r.ctx), err)
		r.Close()
		return nil, err
	}
	return r, nil
}

// start runs the query up to its first rows. Until then a run can be repeated.
func (r *Result) start(t *turn) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	conn, err := r.db.instance.connect()
	if err != nil {
		r.db.admission.leave(t)
		return err
	}
	r.running = true
	r.turn = t
	r.conn = conn
	r.unwatch = watch(r.ctx, conn)
	r.functions.publish(r.ctx)
	if err := r.execute(); err != nil {
		r.end()
		return err
	}
	r.err = r.fetch()
	if _, isShort := errors.AsType[shortage](r.err); isShort {
		return r.err
	}
	return nil
}

func (r *Result) execute() error {
	if capi.Prepare(r.conn, r.sql, &r.statement) == capi.StateError {
		return r.failure(capi.PrepareError(r.statement))
	}
	//nolint:staticcheck // nothing replaces it yet
	if capi.ExecutePreparedStreaming(r.statement, &r.result) == capi.StateError {
		return r.failure(capi.ResultError(&r.result))
	}
	return nil
}

// watch interrupts a connection once ctx ends.
func watch(ctx context.Context, conn capi.Connection) (unwatch func()) {
	closing := make(chan struct{})
	stopped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(stopped)
		for {
			capi.Interrupt(conn)
			select {
			case <-closing:
				return
			case <-time.After(interruptEvery):
			}
		}
	})
	return func() {
		close(closing)
		if !stop() {
			<-stopped
		}
	}
}

func (r *Result) failure(message string) error {
	r.db.restartIfFatal(message)
	if err := interruption(r.ctx); err != nil {
		return err
	}
	if strings.HasPrefix(message, "INTERRUPT Error") {
		// An error that does not come again has depended on the other queries.
		message = cmp.Or(r.rerun(), "Out of Memory Error: another thread of the query has failed")
	}
	return cmp.Or(interruption(r.ctx), r.functions.explain(message))
}

// rerun recovers the error of a thread that failed while rows were streaming, of which DuckDB may report only
// that it interrupted the others. This run keeps no rows.
func (r *Result) rerun() (message string) {
	var result capi.Result
	defer capi.DestroyResult(&result)
	capi.Query(r.conn, "EXPLAIN ANALYZE "+r.sql, &result)
	return capi.ResultError(&result)
}

// Next fills values with the next row, or returns io.EOF. Its strings are valid until the next call.
func (r *Result) Next(values []any) error {
	for r.row == r.rows {
		if r.err != nil {
			return r.err
		}
		r.mu.Lock()
		r.err = r.fetch()
		r.mu.Unlock()
	}
	for i := range values {
		values[i] = r.vectors[i].get(r.row)
	}
	r.row++
	return nil
}

// fetch needs mu held. It ends the run after the last rows or an error.
func (r *Result) fetch() (err error) {
	defer func() {
		if err != nil {
			r.end()
		}
	}()
	if err := interruption(r.ctx); err != nil {
		return err
	}
	r.db.admission.setBusy(r.turn, true)
	defer r.db.admission.setBusy(r.turn, false)
	capi.DestroyDataChunk(&r.chunk)
	r.chunk = capi.FetchChunk(r.result)
	if r.chunk.Ptr == nil {
		if message := capi.ResultError(&r.result); message != "" {
			return r.failure(message)
		}
		return io.EOF
	}
	r.vectors = openVectors(r.chunk)
	r.row = 0
	r.rows = int(capi.DataChunkGetSize(r.chunk))
	return nil
}

// end frees what the run holds in DuckDB, and its turn. It needs mu held.
func (r *Result) end() {
	if !r.running {
		return
	}
	r.running = false
	r.unwatch()
	capi.Interrupt(r.conn)
	capi.DestroyResult(&r.result)
	capi.DestroyPrepare(&r.statement)
	r.db.instance.disconnect(&r.conn)
	r.functions.withdraw()
	r.db.admission.leave(r.turn)
}

// stop ends the query from another goroutine. The reader gets the cause after the rows that it has been handed.
func (r *Result) stop(cause error) {
	r.cancel(stopped{cause})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end()
}

// Close stops the query.
func (r *Result) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end()
	r.cancel(nil)
	capi.DestroyDataChunk(&r.chunk)
}
