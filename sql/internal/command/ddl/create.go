package ddl

import (
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/command/tableoption"
	"serac/sql/internal/syntax"
)

// newName returns the name for a new relation.
func (r *Runner) newName(name *pg_query.RangeVar) (iceberg.Name, error) {
	full := iceberg.Name{Namespace: name.Schemaname, Table: name.Relname}
	if name.Relpersistence == "t" {
		return full, pgerror.Unsupported("a temporary table or view").
			WithHint("Leave out TEMPORARY, and drop it afterwards.")
	}
	if full.Namespace == "" {
		var found bool
		full.Namespace, found = r.Scope.Setting("current_schema")
		if !found {
			return full, pgerror.New(pgerror.InvalidSchemaName, "no schema has been selected to create in")
		}
	}
	return full, r.checkCreateIn(full.Namespace)
}

func errExists(name iceberg.Name) error {
	return pgerror.New(pgerror.DuplicateTable, "relation %q already exists", name.Table)
}

// newTable is the name and the storage of a table that is about to be made.
type newTable struct {
	name iceberg.Name
	// inIceberg is nil for a heap.
	inIceberg *iceberg.Options
}

// reserveTable locks the name of a new table. It returns nil if the table exists and IF NOT EXISTS allows that.
func (r *Runner) reserveTable(
	ctx context.Context, name *pg_query.RangeVar, method string, with []*pg_query.Node, ifNotExists bool,
) (*newTable, error) {
	if method == "" {
		method, _ = r.Scope.Setting("default_table_access_method")
	}
	full, err := r.newName(name)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains([]string{"heap", "iceberg"}, method):
		return nil, pgerror.New(pgerror.UndefinedObject, "access method %q does not exist", method).
			WithHint("Use iceberg or heap.")
	case r.Scope.Has(full) && ifNotExists:
		r.Names.Notice("relation %q already exists, skipping", full.Table)
		return nil, nil
	case r.Scope.Has(full):
		return nil, errExists(full)
	case method == "heap" && len(with) > 0:
		return nil, pgerror.Unsupported("a heap table with options").
			WithHint("Leave out WITH (…), or put USING iceberg before it.")
	}
	to := &newTable{name: full}
	if method == "iceberg" {
		to.inIceberg = &iceberg.Options{}
		if err := tableoption.Read(to.inIceberg, with, false); err != nil {
			return nil, err
		}
	}
	if err := r.Scope.Lock(ctx, full); err != nil {
		return nil, err
	}
	return to, nil
}

// columnConstraint is a constraint, with the column in whose definition it stands.
type columnConstraint struct {
	column string
	*pg_query.Constraint
}

// CreateTable runs CREATE TABLE.
func (r *Runner) CreateTable(ctx context.Context, statement *pg_query.CreateStmt) error {
	if statement.Partspec != nil {
		return pgerror.Unsupported("PARTITION BY").
			WithHint("Write USING iceberg WITH (partition_by = 'day(placed)'), with your own column.")
	}
	if len(statement.InhRelations) > 0 || statement.OfTypename != nil || statement.Tablespacename != "" {
		return pgerror.Unsupported("a table with INHERITS, OF or TABLESPACE")
	}
	to, err := r.reserveTable(ctx, statement.Relation, statement.AccessMethod, statement.Options, statement.IfNotExists)
	if to == nil {
		return err
	}
	columns, constraints, err := r.readElements(ctx, statement.TableElts)
	if err != nil {
		return err
	}
	markIdentifiers(columns, constraints)
	table, err := r.Scope.CreateTable(ctx, to.name, columns, to.inIceberg)
	if err != nil || len(constraints) == 0 {
		return err
	}
	editor := r.edit(table)
	for _, c := range constraints {
		if err := editor.constrain(ctx, c.column, c.Constraint); err != nil {
			return err
		}
	}
	_, err = r.Scope.Redefine(ctx, editor.draft)
	return err
}

func (r *Runner) readElements(
	ctx context.Context, elements []*pg_query.Node,
) (columns []row.Column, constraints []columnConstraint, err error) {
	for _, element := range elements {
		switch definition := element.GetColumnDef(); {
		case element.GetConstraint() != nil:
			constraints = append(constraints, columnConstraint{"", element.GetConstraint()})
		case definition == nil:
			return nil, nil, pgerror.Unsupported("LIKE in a table's definition").
				WithHint("Use CREATE TABLE … AS SELECT … WITH NO DATA.")
		case len(columns) <= maxColumns:
			column, err := newColumn(ctx, r.Engine, r.Scope, definition.Colname, definition)
			if err != nil {
				return nil, nil, err
			}
			columns = append(columns, column)
			for _, constraint := range definition.Constraints {
				constraints = append(constraints, columnConstraint{column.Name, constraint.GetConstraint()})
			}
		}
	}
	return columns, constraints, checkColumns(columns)
}

// markIdentifiers makes the primary key Iceberg's identifier fields, where it would in a replica.
func markIdentifiers(columns []row.Column, constraints []columnConstraint) {
	i := slices.IndexFunc(constraints, func(c columnConstraint) bool {
		return c.Contype == pg_query.ConstrType_CONSTR_PRIMARY
	})
	if i < 0 {
		return
	}
	key := append(syntax.Names(constraints[i].Keys), constraints[i].column)
	if slices.ContainsFunc(columns, func(c row.Column) bool {
		return slices.Contains(key, c.Name) && !c.Type.CanIdentify()
	}) {
		return
	}
	for i := range columns {
		columns[i].Identifier = slices.Contains(key, columns[i].Name)
	}
}

// resultColumns returns the columns of a query, the first of them under other names.
func (r *Runner) resultColumns(
	ctx context.Context, source *pg_query.SelectStmt, names []*pg_query.Node,
) ([]row.Column, error) {
	description, err := r.Engine.Describe(ctx, r.Scope, source, r.Rows.Parameters)
	if err != nil {
		return nil, err
	}
	if len(names) > len(description.Columns) {
		return nil, pgerror.New(pgerror.SyntaxError, "too many column names were specified")
	}
	for i, name := range syntax.Names(names) {
		description.Columns[i].Name = name
	}
	return description.Columns, checkColumns(description.Columns)
}

// CreateTableAs runs CREATE TABLE AS. The count is -1 if no query ran.
func (r *Runner) CreateTableAs(ctx context.Context, statement *pg_query.CreateTableAsStmt) (count int64, err error) {
	into := statement.Into
	source := statement.Query.GetSelectStmt()
	if statement.Objtype != pg_query.ObjectType_OBJECT_TABLE {
		return 0, pgerror.Unsupported("a materialized view").WithHint("Use CREATE TABLE … AS.")
	}
	if source == nil || into.TableSpaceName != "" {
		return 0, pgerror.Unsupported("CREATE TABLE AS with EXECUTE or TABLESPACE")
	}
	to, err := r.reserveTable(ctx, into.Rel, into.AccessMethod, into.Options, statement.IfNotExists)
	if to == nil {
		return -1, err
	}
	columns, err := r.resultColumns(ctx, source, into.ColNames)
	if err != nil {
		return 0, err
	}
	// The new table must not hide one of its name that the query reads.
	r.Scope.FreezeNames()
	table, err := r.Scope.CreateTable(ctx, to.name, columns, to.inIceberg)
	if err != nil || into.SkipData {
		return -1, err
	}
	return r.Rows.Fill(ctx, table, source)
}
