package ddl

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/command/resolve"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// maxColumns is Postgres's limit.
const maxColumns = 1600

func checkColumns(columns []row.Column) error {
	switch {
	case len(columns) == 0:
		return pgerror.Unsupported("a table or view without columns")
	case len(columns) > maxColumns:
		return pgerror.New(pgerror.TooManyColumns, "tables can have at most %d columns", maxColumns)
	}
	seen := map[string]bool{}
	for _, column := range columns {
		if seen[column.Name] {
			return pgerror.New(pgerror.DuplicateColumn, "column %q specified more than once", column.Name)
		}
		seen[column.Name] = true
	}
	return nil
}

// newColumn gives a column the type and collation of its definition.
func newColumn(
	ctx context.Context, engine *query.Engine, scope *relations.Scope, name string, definition *pg_query.ColumnDef,
) (row.Column, error) {
	spelled := syntax.Names(definition.TypeName.GetNames())
	if len(spelled) == 1 &&
		slices.Contains([]string{"smallserial", "serial", "bigserial", "serial2", "serial4", "serial8"}, spelled[0]) {
		return row.Column{}, pgerror.Unsupported("a serial column").
			WithHint("Use uuid DEFAULT gen_random_uuid(), or supply the numbers.")
	}
	if definition.TypeName == nil {
		return row.Column{}, pgerror.Unsupported("this form of column")
	}
	value := syntax.Cast(syntax.Null(), definition.TypeName)
	if clause := definition.CollClause; clause != nil {
		collated := &pg_query.CollateClause{Arg: value, Collname: clause.Collname, Location: clause.Location}
		value = &pg_query.Node{Node: &pg_query.Node_CollateClause{CollateClause: collated}}
	}
	description, err := engine.Describe(ctx, scope, syntax.Select([]*pg_query.Node{value}), nil)
	if err != nil {
		return row.Column{}, err
	}
	description.Columns[0].Name = name
	return description.Columns[0], nil
}

func (e *tableEditor) alterColumn(ctx context.Context, command *pg_query.AlterTableCmd) error {
	draft := e.draft
	number := draft.Column(command.Name)
	if number < 0 {
		return resolve.NoSuchColumn(draft, command.Name)
	}
	id := draft.Columns[number].FieldID
	switch command.Subtype {
	case pg_query.AlterTableType_AT_ColumnDefault:
		return e.setDefault(ctx, number, command.Def)
	case pg_query.AlterTableType_AT_SetNotNull:
		return e.setNotNull(ctx, number)
	case pg_query.AlterTableType_AT_AlterColumnType:
		return e.retype(ctx, number, command.Def.GetColumnDef())
	case pg_query.AlterTableType_AT_DropColumn:
		e.removeKeys(func(key relations.Key) bool { return slices.Contains(key.Fields, id) })
		delete(draft.Constraints.Defaults, id)
		draft.Columns = slices.Delete(draft.Columns, number, number+1)
		if err := cmp.Or(checkUnused(e.scope, "drop a column of", draft), checkColumns(draft.Columns)); err != nil {
			return err
		}
	case pg_query.AlterTableType_AT_DropNotNull:
		for _, key := range draft.Constraints.Keys {
			if key.Primary && slices.Contains(key.Fields, id) {
				return pgerror.New(pgerror.InvalidTableDefinition, "column %q is in a primary key", command.Name)
			}
		}
	}
	draft.Constraints.NotNull = slices.DeleteFunc(draft.Constraints.NotNull,
		func(other int) bool { return other == id })
	return nil
}

// appendColumn adds a column at the end, and fills it unless the value is nil.
func (e *tableEditor) appendColumn(
	ctx context.Context, name string, definition *pg_query.ColumnDef, value *pg_query.Node,
) error {
	column, err := newColumn(ctx, e.engine, e.scope, name, definition)
	if err != nil {
		return err
	}
	e.draft.Columns = append(e.draft.Columns, column)
	if err := checkColumns(e.draft.Columns); err != nil {
		return err
	}
	table, err := e.scope.Redefine(ctx, e.draft)
	if err != nil {
		return err
	}
	if value != nil {
		if err := e.rows.FillLastColumn(ctx, table, value); err != nil {
			return err
		}
	}
	filled, err := e.scope.Relation(ctx, table.Name)
	if err != nil {
		return err
	}
	e.draft = filled.Draft()
	return nil
}

func (e *tableEditor) addColumn(ctx context.Context, definition *pg_query.ColumnDef) error {
	if err := checkWidening(e.scope, e.draft); err != nil {
		return err
	}
	var value *pg_query.Node
	for _, node := range definition.Constraints {
		if node.GetConstraint().Contype == pg_query.ConstrType_CONSTR_DEFAULT {
			value = node.GetConstraint().RawExpr
		}
	}
	if err := e.appendColumn(ctx, definition.Colname, definition, value); err != nil {
		return err
	}
	for _, node := range definition.Constraints {
		if err := e.constrain(ctx, definition.Colname, node.GetConstraint()); err != nil {
			return err
		}
	}
	return nil
}

// retype fills a new column, which then takes the position, the name and the constraints of the old one.
func (e *tableEditor) retype(ctx context.Context, number int, definition *pg_query.ColumnDef) error {
	if err := checkUnused(e.scope, "retype a column of", e.draft); err != nil {
		return err
	}
	old := e.draft.Columns[number]
	// Names are cut at 63 bytes, so no column has this one.
	interim := old.Name + strings.Repeat("_", 64)
	using := cmp.Or(definition.RawDefault, syntax.Column(old.Name))
	if err := e.appendColumn(ctx, interim, definition, using); err != nil {
		return renameInError(err, interim, old.Name)
	}
	last := len(e.draft.Columns) - 1
	if err := e.inheritConstraints(ctx, old.FieldID, last); err != nil {
		return renameInError(err, interim, old.Name)
	}
	if old.Identifier {
		e.forgetIdentifiers()
	}
	e.draft.Columns[number] = e.draft.Columns[last]
	e.draft.Columns[number].Name = old.Name
	e.draft.Columns = e.draft.Columns[:last]
	return nil
}

func renameInError(err error, interim, name string) error {
	if report, ok := errors.AsType[*pgerror.Error](err); ok {
		report.Message = strings.ReplaceAll(report.Message, interim, name)
		report.Detail = strings.ReplaceAll(report.Detail, interim, name)
	}
	return err
}
