// Package query answers SELECT statements over Iceberg tables, heap tables and views, with Postgres's results.
//
// A statement goes through internal/translate, which writes it for DuckDB; this package supplies the scans
// of its tables, runs it in internal/duck, and puts the rows into wire format.
package query

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg/cache"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/translate"
)

// Engine runs queries. It is safe for concurrent use.
type Engine struct {
	db    *duck.Database
	cache *cache.Cache
}

// Scope is what a statement can see. It is used only during Describe and Run.
type Scope interface {
	// Table returns nil if there is no such table. The schema is "" for a name that has none.
	Table(ctx context.Context, schema, name string) (*Relation, error)
	// Setting gives a setting of the session by its name in lower case. It also knows current_user, session_user,
	// current_database, current_schema, version, backend_pid and transaction_timestamp (RFC 3339).
	Setting(name string) (string, bool)
	// Function returns nil unless the name is that of a function that reads the system catalogs.
	Function(ctx context.Context, name string) (*Function, error)
}

// Field describes a column of a result.
type Field struct {
	Name     string
	OID      uint32
	Size     int16
	Modifier int32
}

// Argument is a parameter as the client sent it. A nil Value is NULL.
type Argument struct {
	Value  []byte
	Binary bool
}

// Description tells what a statement takes and returns.
type Description struct {
	Parameters []uint32
	Fields     []Field
	// Columns are those of a table that could store the rows.
	Columns []row.Column
}

// Open starts an embedded DuckDB that can reach only the cache's files, spillDir and its own file in heapDir.
// All queries share the memory.
func Open(ctx context.Context, cache *cache.Cache, spillDir, heapDir string, memoryBytes int64) (*Engine, error) {
	if err := errors.Join(ctx.Err(), os.MkdirAll(spillDir, 0o700), os.MkdirAll(heapDir, 0o700)); err != nil {
		return nil, err
	}
	db, err := duck.Open(filepath.Join(heapDir, "heap.duckdb"), cache.Dirs(), spillDir, memoryBytes)
	if err != nil {
		return nil, err
	}
	return &Engine{db: db, cache: cache}, nil
}

// Close stops the engine. Close all Rows first.
func (e *Engine) Close() error {
	e.db.Close()
	return nil
}

// CheckTimeZone reports whether queries can run under a value of the TimeZone setting.
func CheckTimeZone(name string) error {
	_, err := datum.LoadZone(name)
	return err
}

// ClockSettings decide what a literal such as 'today' stands for.
var ClockSettings = []string{"timezone", "transaction_timestamp"}

func newClock(scope Scope) (clock datum.Clock, err error) {
	clock = datum.Clock{Zone: time.UTC, Now: time.Now().UnixMicro()}
	if text, found := scope.Setting("transaction_timestamp"); found {
		start, err := time.Parse(time.RFC3339Nano, text)
		if err != nil {
			return clock, err
		}
		clock.Now = start.UnixMicro()
	}
	if name, found := scope.Setting("timezone"); found {
		clock.Zone, err = datum.LoadZone(name)
	}
	return clock, err
}

// newInput declares at least count parameters. With data set, tables load their lists of files.
func newInput(ctx context.Context, scope Scope, parameterOIDs []uint32, count int, data bool) (input translate.Input, err error) {
	input.Parameters = slices.Repeat([]datum.Type{datum.Unknown}, max(count, len(parameterOIDs)))
	for i, oid := range parameterOIDs {
		// One of a source's types stays unknown, and is inferred from its use.
		if declared, found := datum.ByOID(oid); found {
			input.Parameters[i] = declared
		} else if oid != 0 && oid < datum.FirstUserOID {
			return input, pgerror.Unsupported("a parameter of the type with OID %d", oid)
		}
	}
	tables := &source{ctx: ctx, scope: scope}
	input.Table = tables.tablesOf(ctx, scope, data)
	input.Builder = &scalar.Builder{Functions: duck.NewFunctions(), Setting: scope.Setting, Catalog: functionsOf(ctx, scope), Source: tables}
	input.Builder.Clock, err = newClock(scope)
	return input, err
}

// Describe reads no data. It infers the types of the parameters that have no OID, or 0.
func (e *Engine) Describe(ctx context.Context, scope Scope, statement *pg_query.SelectStmt, parameterOIDs []uint32) (description Description, err error) {
	defer duck.Recover(&err)
	input, err := newInput(ctx, scope, parameterOIDs, 0, false)
	if err != nil {
		return Description{}, err
	}
	output, err := translate.Select(ctx, statement, input)
	for _, parameter := range output.Parameters {
		oid, _ := parameter.Described()
		description.Parameters = append(description.Parameters, oid)
	}
	description.Fields, description.Columns = fieldsOf(output.Columns), declaredColumns(input.Builder, output.Columns)
	return description, err
}

func fieldsOf(columns []translate.Column) []Field {
	return scalar.Map(columns, func(c translate.Column) Field {
		oid, size := c.Type.Described()
		return Field{Name: c.Name, OID: oid, Size: size, Modifier: c.Type.Modifier}
	})
}

func (a Argument) read(t datum.Type, clock datum.Clock) (any, error) {
	switch {
	case a.Value == nil:
		return nil, nil
	case a.Binary:
		return datum.ParseBinary(t, a.Value)
	}
	if err := datum.CheckEncoding(string(a.Value)); err != nil {
		return nil, err
	}
	return datum.Parse(t, string(a.Value), clock)
}

// Run starts a query, which ctx cancels for as long as the rows are open. binary has a flag for each column
// of the result; nil means text for all.
func (e *Engine) Run(ctx context.Context, scope Scope, statement *pg_query.SelectStmt, parameterOIDs []uint32, arguments []Argument, binary []bool) (_ *Rows, err error) {
	defer duck.Recover(&err)
	p, err := e.plan(ctx, scope, statement, parameterOIDs, arguments)
	if err != nil {
		return nil, err
	}
	rows := newRows(p, binary)
	if binary != nil && len(binary) != len(p.columns) {
		err = pgerror.New(pgerror.ProtocolViolation, "the query has %d columns, and was given %d formats", len(p.columns), len(binary))
	} else {
		rows.result, err = e.db.Query(ctx, p.sql, p.builder.Functions)
	}
	if err != nil {
		rows.Close()
		return nil, err
	}
	return rows, nil
}
