// Package translate turns the parse tree of a SELECT into one DuckDB statement with the same answer.
//
// It resolves names and types as Postgres does, and handles only what it knows: any other node is refused.
// Every table and column in its output has a generated name that is unique in the statement, so no name
// needs a qualifier, and nothing that the user wrote gets through except as a literal.
package translate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// Limits on a statement. The first two are Postgres's.
const (
	maxColumns    = 1664
	maxParameters = 65535
	maxTables     = 1000
	// DuckDB cannot be interrupted while it plans. That takes cubic time in the depth of an expression, and
	// doubles with each aggregation that lies above another; a subquery in an expression is one, too.
	maxDepth  = 200
	maxHeight = 16
	// The search for an order of joins takes seconds at this many.
	maxJoined = 64
	// maxWork bounds the bytes of SQL that are written and copied, since some clauses are translated twice.
	maxWork = 16 * scalar.MaxSQLBytes
)

// Table is a stored table.
type Table interface {
	Name() (schema, name string)
	Columns() []Column
	// Read returns the value of a column, given the SQL for what Scan yields.
	Read(b *scalar.Builder, column int, stored string) scalar.Expr
}

// Parent is a table whose rows include those of the tables that inherit from it.
type Parent interface {
	// Only returns the table without those rows.
	Only() Table
}

// Column is a column of a table or of a result.
type Column struct {
	Name string
	Type datum.Type
	// Identifier marks the columns that together identify a row of a table.
	Identifier bool
}

// Scan is one use of a table. The caller must define Name as a query of the table's rows.
type Scan struct {
	Table Table
	Name  string
	// Columns has the name for each column, or "" if the statement does not use it.
	Columns []string
	// Position, unless it is "", names one more column: a number that grows in the order in which rows are stored.
	Position string
	// Arguments are those of a function that is read as a table, each a string or nil.
	Arguments []any
	// Ranges hold for all rows that matter to the statement.
	Ranges []scalar.Range
}

// Input is what a statement is translated with.
type Input struct {
	Builder *scalar.Builder
	Table   Finder
	// Parameters has the types that the client declared, with datum.Unknown for the others.
	Parameters []datum.Type
	// Argument returns a parameter's value, counting from 0. It is nil if the statement is only described.
	Argument func(index int, t datum.Type) (any, error)
}

// Output is a translated statement.
type Output struct {
	// SQL has one column more than Columns if there are none.
	SQL        string
	Columns    []Column
	Parameters []datum.Type
	Scans      []*Scan
	// Views are the stored views that the statement reads.
	Views []Table
}

type translator struct {
	*scalar.Builder
	ctx         context.Context
	input       Input
	parameters  []datum.Type
	scans       []*Scan
	storedViews []Table
	// subqueryNames has the name of each scalar subquery's column.
	subqueryNames map[*pg_query.SubLink]string
	// arraysForJSON has the calls of array_agg whose result only becomes JSON, and which can therefore take rows.
	arraysForJSON map[*pg_query.FuncCall]bool
	// untyped has the uses of parameters that nothing has given a type yet.
	untyped map[*pg_query.ParamRef]bool
	// columnTypes has the targets of assignments, by schema, table and column.
	columnTypes            map[[3]string]datum.Type
	names, work, viewDepth int
	// volatileCalls counts the calls of volatile functions so far.
	volatileCalls int
	// effects counts those of them that have an effect.
	effects int
	// depth is that of the current expression, and height the greatest within the current query so far.
	depth, height int
	// location is the byte offset of the node that an error would be about, or -1.
	location int32
}

// Select translates a statement.
func Select(ctx context.Context, statement *pg_query.SelectStmt, input Input) (output Output, err error) {
	t := &translator{ctx: ctx, Builder: input.Builder, input: input, parameters: append([]datum.Type(nil), input.Parameters...), location: -1}
	t.subqueryNames, t.untyped, t.columnTypes = map[*pg_query.SubLink]string{}, map[*pg_query.ParamRef]bool{}, map[[3]string]datum.Type{}
	t.arraysForJSON = map[*pg_query.FuncCall]bool{}
	err = scalar.Catch(func() {
		q := t.query(statement, nil)
		t.checkParameters()
		sql := q.write(request{sortedFrom: stated})
		output = Output{SQL: sql, Parameters: t.parameters, Scans: t.scans, Views: t.storedViews}
		for _, c := range q.columns {
			output.Columns = append(output.Columns, Column{Name: c.name, Type: c.Type})
		}
	})
	if report, ok := errors.AsType[*pgerror.Error](err); ok {
		report.Position = int(t.location) + 1
	}
	return output, err
}

// newName returns a name that is no part of any other.
func (t *translator) newName(prefix string) string {
	t.names++
	return fmt.Sprintf(`"%s%d"`, prefix, t.names)
}

// spend accounts for a piece of SQL.
func (t *translator) spend(sql string) {
	const perNode = 256
	if err := t.ctx.Err(); err != nil {
		scalar.Fail(err)
	}
	scalar.CheckSize(len(sql))
	if t.work += perNode + len(sql); t.work > maxWork {
		scalar.Failf(pgerror.StatementTooComplex, "the statement is too complex to translate")
	}
}

func (t *translator) failAt(location int32, code, format string, args ...any) {
	t.location = location
	scalar.Failf(code, format, args...)
}

// stacked runs translate, which returns how many aggregations it has put on top of those inside it.
func (t *translator) stacked(translate func() int) {
	beside := t.height
	t.height = 0
	added := translate()
	if t.height = max(beside, t.height+added); t.height > maxHeight {
		scalar.Fail(pgerror.New(pgerror.StatementTooComplex, "aggregations and subqueries are nested more than %d deep", maxHeight).
			WithHint("Move the inner ones into WITH."))
	}
}

func commas(parts []string) string { return strings.Join(parts, ", ") }

func nameOf(node *pg_query.Node) string { return node.GetString_().GetSval() }

// builtinName returns a name that has no schema, or pg_catalog.
func builtinName(kind string, parts []*pg_query.Node) string {
	names := scalar.Map(parts, nameOf)
	switch name := strings.Join(names, "."); name {
	case "serac.check", "serac.verify":
		scalar.Fail(pgerror.Unsupported("%s outside FROM", name).WithHint("Write SELECT * FROM %s(…).", name))
	case "serac.sync", "serac.resync":
		scalar.Fail(pgerror.Unsupported("this use of %s", name).WithHint("Call it by itself: SELECT %s('name').", name))
	}
	if len(names) > 2 || len(names) == 2 && names[0] != "pg_catalog" && strings.Join(names, ".") != "information_schema._pg_expandarray" {
		code := map[string]string{"type": pgerror.UndefinedObject}[kind]
		if code == "" {
			code = pgerror.UndefinedFunction
		}
		scalar.Failf(code, "%s %s does not exist", kind, strings.Join(names, "."))
	}
	return names[len(names)-1]
}
