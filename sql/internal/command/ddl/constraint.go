package ddl

import (
	"cmp"
	"context"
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

// setNotNull adds NOT NULL to a column, if the table's rows allow it.
func (e *tableEditor) setNotNull(ctx context.Context, number int) error {
	column := e.draft.Columns[number]
	if slices.Contains(e.draft.Constraints.NotNull, column.FieldID) {
		return nil
	}
	e.draft.Constraints.NotNull = append(e.draft.Constraints.NotNull, column.FieldID)
	return e.rows.CheckNoNulls(ctx, e.draft.Name, column.Name)
}

func (e *tableEditor) addKey(ctx context.Context, constraint *pg_query.Constraint, names []string) error {
	if constraint.Deferrable || constraint.NullsNotDistinct || len(constraint.Including) > 0 || len(names) == 0 {
		return pgerror.Unsupported("this form of key")
	}
	numbers, err := resolve.Columns(e.draft, names)
	if err != nil {
		return err
	}
	key := relations.Key{Name: strings.Join(slices.Concat([]string{e.draft.Name.Table}, names, []string{"key"}), "_")}
	key.Primary = constraint.Contype == pg_query.ConstrType_CONSTR_PRIMARY
	if key.Primary {
		key.Name = e.draft.Name.Table + "_pkey"
	}
	key.Name = cmp.Or(constraint.Conname, key.Name)
	for _, other := range e.draft.Constraints.Keys {
		if key.Primary && other.Primary {
			return pgerror.New(pgerror.InvalidTableDefinition, "multiple primary keys for table %q are not allowed",
				e.draft.Name.Table)
		}
		if key.Name == other.Name {
			return pgerror.New(pgerror.DuplicateObject, "constraint %q for relation %q already exists",
				key.Name, e.draft.Name.Table)
		}
	}
	for _, number := range numbers {
		key.Fields = append(key.Fields, e.draft.Columns[number].FieldID)
		if key.Primary {
			if err := e.setNotNull(ctx, number); err != nil {
				return err
			}
		}
	}
	e.draft.Constraints.Keys = append(e.draft.Constraints.Keys, key)
	return e.rows.CheckUnique(ctx, e.draft, key)
}

// constrain adds a constraint. The column is the one in whose definition it stands, or "" for a table constraint.
func (e *tableEditor) constrain(ctx context.Context, column string, constraint *pg_query.Constraint) error {
	switch constraint.Contype {
	case pg_query.ConstrType_CONSTR_NULL, pg_query.ConstrType_CONSTR_ATTR_NOT_DEFERRABLE,
		pg_query.ConstrType_CONSTR_ATTR_IMMEDIATE:
		return nil
	case pg_query.ConstrType_CONSTR_NOTNULL:
		return e.setNotNull(ctx, e.draft.Column(column))
	case pg_query.ConstrType_CONSTR_DEFAULT:
		return e.setDefault(ctx, e.draft.Column(column), constraint.RawExpr)
	case pg_query.ConstrType_CONSTR_PRIMARY, pg_query.ConstrType_CONSTR_UNIQUE:
		if column != "" {
			return e.addKey(ctx, constraint, []string{column})
		}
		return e.addKey(ctx, constraint, syntax.Names(constraint.Keys))
	default:
		kind := strings.TrimPrefix(strings.TrimPrefix(constraint.Contype.String(), "CONSTR_"), "ATTR_")
		return pgerror.Unsupported("a constraint of the kind %s", kind).
			WithHint("Serac has NOT NULL, DEFAULT, PRIMARY KEY and UNIQUE.")
	}
}

// removeKeys drops some keys, and reports whether there were any. Iceberg's identifier fields go with the primary key.
func (e *tableEditor) removeKeys(unwanted func(relations.Key) bool) (removed bool) {
	e.draft.Constraints.Keys = slices.DeleteFunc(e.draft.Constraints.Keys, func(key relations.Key) bool {
		if !unwanted(key) {
			return false
		}
		removed = true
		if key.Primary {
			e.forgetIdentifiers()
		}
		return true
	})
	return removed
}

func (e *tableEditor) forgetIdentifiers() {
	for i := range e.draft.Columns {
		e.draft.Columns[i].Identifier = false
	}
}

// setDefault changes a column's default, or drops it if the value is nil.
func (e *tableEditor) setDefault(ctx context.Context, number int, value *pg_query.Node) (err error) {
	column := e.draft.Columns[number]
	delete(e.draft.Constraints.Defaults, column.FieldID)
	if value == nil {
		return nil
	}
	if syntax.Contains(value, func(node *pg_query.Node) bool {
		return node.GetSubLink() != nil || node.GetParamRef() != nil || node.GetColumnRef() != nil
	}) {
		return pgerror.New(pgerror.FeatureNotSupported,
			"cannot use subquery, parameter or column reference in DEFAULT expression")
	}
	assignment := query.Assignment(value, e.draft.Name, column.Name)
	if _, err := e.engine.Describe(ctx, e.scope, syntax.Select([]*pg_query.Node{assignment}), nil); err != nil {
		return err
	}
	// Such a literal may depend on the day and the session's time zone, and is read once.
	literal := cmp.Or(value.GetTypeCast().GetArg(), value).GetAConst().GetSval()
	if literal != nil &&
		slices.Contains([]row.Kind{row.Date, row.Time, row.Timestamp, row.Timestamptz}, column.Type.Element().Kind) {
		text, err := e.rows.FirstRow(ctx, syntax.Select([]*pg_query.Node{assignment}))
		if err != nil {
			return err
		}
		value = pg_query.MakeAConstStrNode(*text, -1)
	}
	e.draft.Constraints.Defaults[column.FieldID], err = syntax.PrintExpression(value)
	return err
}

// inheritConstraints moves a field's constraints to another column, and checks them there.
func (e *tableEditor) inheritConstraints(ctx context.Context, from, to int) error {
	constraints := &e.draft.Constraints
	if text, has := constraints.Defaults[from]; has {
		delete(constraints.Defaults, from)
		value, err := syntax.ParseExpression(text)
		if err != nil {
			return err
		}
		if err := e.setDefault(ctx, to, value); err != nil {
			return err
		}
	}
	if i := slices.Index(constraints.NotNull, from); i >= 0 {
		constraints.NotNull = slices.Delete(constraints.NotNull, i, i+1)
		if err := e.setNotNull(ctx, to); err != nil {
			return err
		}
	}
	for k := range constraints.Keys {
		key := &constraints.Keys[k]
		if i := slices.Index(key.Fields, from); i >= 0 {
			key.Fields = slices.Clone(key.Fields)
			key.Fields[i] = e.draft.Columns[to].FieldID
			if err := e.rows.CheckUnique(ctx, e.draft, *key); err != nil {
				return err
			}
		}
	}
	return nil
}
