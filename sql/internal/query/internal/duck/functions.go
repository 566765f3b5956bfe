package duck

/*
void serac_call_go(void *, void *, void *);
typedef void (*serac_callback)(void *, void *, void *);
*/
import "C"

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
)

// Function computes one value. It runs on several threads at once, and must not keep its arguments.
type Function func(args []any) (any, error)

// maxChunkBytes bounds the strings that one call makes for a chunk of rows, which DuckDB does not count.
const maxChunkBytes = 1 << 30

// Functions are the Go functions that one query calls. DuckDB knows one callback for each result type, whose
// first two arguments name the query and the function; the third is that of mayFail.
type Functions struct {
	id        int64
	ctx       context.Context
	functions []Function
	byName    map[string]int
	// masks are pinned while DuckDB may read them.
	masks  []deleteMask
	pinner runtime.Pinner

	mu sync.Mutex
	// failures has the latest error of each function. DuckDB passes on only a message, and drops those that
	// arise while it folds constants.
	failures map[int64]error
}

var (
	lastID atomic.Int64
	// running has the Functions of every open query, by id.
	running sync.Map
)

// NewFunctions returns an empty set.
func NewFunctions() *Functions {
	return &Functions{id: lastID.Add(1), byName: map[string]int{}, failures: map[int64]error{}}
}

// Call returns the SQL that calls f. Functions with the same name must be the same, and then so is the SQL.
// varying is one of the arguments that is not a constant, or "".
func (s *Functions) Call(name string, result datum.Type, f Function, varying string, args []string) string {
	index, found := s.byName[name]
	if !found {
		index, s.functions = len(s.functions), append(s.functions, f)
		s.byName[name] = index
	}
	args = append([]string{fmt.Sprintf("%d, %d", s.id, index), mayFail(varying)}, args...)
	return callbackName(storageOf(result), result.Array) + "(" + strings.Join(args, ", ") + ")"
}

// mayFail returns an argument that tells DuckDB that the call can fail, which the C API cannot. DuckDB would
// otherwise call it on rows that are deleted or filtered out. It knows that sqrt can fail, but folds a
// constant one away. An argument with a call of its own needs no mark, and one with a subquery is not moved.
func mayFail(varying string) string {
	if varying == "" || strings.Contains(varying, callbackPrefix) || strings.Contains(varying, "SELECT ") {
		return "0"
	}
	return "sqrt(CAST(" + varying + " IS NULL AS DOUBLE))"
}

func (s *Functions) publish(ctx context.Context) {
	s.ctx = ctx
	for _, mask := range s.masks {
		s.pinner.Pin(&mask[0])
	}
	running.Store(s.id, s)
}

// Done is closed when the query is cancelled. It is nil until the query runs.
func (s *Functions) Done() <-chan struct{} {
	if s.ctx == nil {
		return nil
	}
	return s.ctx.Done()
}

func (s *Functions) withdraw() {
	running.Delete(s.id)
	s.pinner.Unpin()
}

const failureFormat = "Go function %d failed"

// explain turns DuckDB's message into the error behind it.
func (s *Functions) explain(message string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for index, err := range s.failures {
		if strings.Contains(message, fmt.Sprintf(failureFormat, index)) {
			return err
		}
	}
	return translateError(message)
}

const callbackPrefix = "call_go_"

func callbackName(result storage, list bool) string {
	if list {
		return callbackPrefix + result.name + "_list"
	}
	return callbackPrefix + result.name
}

func registerCallbacks(conn capi.Connection) error {
	results := map[storage]bool{textStorage: true}
	for _, result := range storages {
		results[result] = true
	}
	for result := range results {
		if err := errors.Join(registerCallback(conn, result, false), registerCallback(conn, result, true)); err != nil {
			return err
		}
	}
	return registerIsLive(conn)
}

func registerCallback(conn capi.Connection, result storage, list bool) error {
	function := capi.CreateScalarFunction()
	defer capi.DestroyScalarFunction(&function)
	anything := capi.CreateLogicalType(capi.TypeAny)
	scalar := capi.CreateLogicalType(result.id)
	defer capi.DestroyLogicalType(&anything)
	defer capi.DestroyLogicalType(&scalar)
	returned := scalar
	if list {
		returned = capi.CreateListType(scalar)
		defer capi.DestroyLogicalType(&returned)
	}
	capi.ScalarFunctionSetName(function, callbackName(result, list))
	capi.ScalarFunctionSetVarargs(function, anything)
	capi.ScalarFunctionSetReturnType(function, returned)
	capi.ScalarFunctionSetSpecialHandling(function)
	capi.ScalarFunctionSetFunction(function, unsafe.Pointer(C.serac_callback(C.serac_call_go)))
	if capi.RegisterScalarFunction(conn, function) == capi.StateError {
		return fmt.Errorf("cannot register %s", callbackName(result, list))
	}
	return nil
}

//export serac_call_go
func serac_call_go(info, input, output unsafe.Pointer) {
	chunk := capi.DataChunk{Ptr: input}
	rows := int(capi.DataChunkGetSize(chunk))
	if rows == 0 {
		return
	}
	vectors := openVectors(chunk)
	index, _ := vectors[1].get(0).(int64)
	found, _ := running.Load(vectors[0].get(0))
	s, isRunning := found.(*Functions)
	if isRunning {
		err := s.run(s.functions[index], vectors[3:], openVector(capi.Vector{Ptr: output}), rows)
		if err == nil {
			return
		}
		s.mu.Lock()
		s.failures[index] = err
		s.mu.Unlock()
	}
	capi.ScalarFunctionSetError(capi.FunctionInfo{Ptr: info}, fmt.Sprintf(failureFormat, index))
}

func (s *Functions) run(f Function, inputs []vector, output vector, rows int) (err error) {
	// A panic cannot unwind through DuckDB, and would end the process.
	defer Recover(&err)
	args := make([]any, len(inputs))
	written := 0
	for row := range rows {
		for i := range inputs {
			args[i] = inputs[i].get(row)
		}
		value, err := f(args)
		if err != nil {
			return err
		}
		if err := s.ctx.Err(); err != nil {
			return err
		}
		if written += datum.Size(value); written > maxChunkBytes {
			return pgerror.New(pgerror.OutOfMemory, "the results of one function take more than %d MB",
				maxChunkBytes>>20)
		}
		output.set(row, value)
	}
	return nil
}

// Recover, when deferred, turns a panic into an internal error of the statement.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = pgerror.New(pgerror.InternalError, "the query failed: %v", cause)
	}
}
