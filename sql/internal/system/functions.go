package system

import (
	"context"
	"slices"
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
)

// function has the signatures of a query.Function.
type function struct {
	signatures string
	call       func(c *Catalog, args []any) (any, error)
}

// Function returns nil unless the name is that of a function that reads the catalogs.
func (c *Catalog) Function(ctx context.Context, name string) (*query.Function, error) {
	if f := c.sessionFunction(ctx, name); f != nil {
		return f, nil
	}
	f, found := functions[name]
	if name == "obj_description" {
		var err error
		if f, err = c.objectDescription(ctx); err != nil {
			return nil, err
		}
		found = true
	}
	if !found {
		if f, found = aliasFunction(name); !found {
			return nil, nil
		}
	}
	return &query.Function{Signatures: f.signatures, Call: func(args []any) (any, error) { return f.call(c, args) }}, c.load(ctx)
}

// argument returns the zero value for one that is NULL or left out.
func argument[T any](args []any, i int) (value T) {
	if i < len(args) {
		value, _ = args[i].(T)
	}
	return value
}

// ofObject makes a function of an OID, which gives NULL unless that is the OID of a T.
func ofObject[T any](signatures string, f func(c *Catalog, object *T, args []any) any) function {
	return function{signatures, func(c *Catalog, args []any) (any, error) {
		oid, isOID := args[0].(int64)
		if !isOID {
			var err error
			if oid, err = aliases["regclass"].input(c, argument[string](args, 0)); err != nil {
				return nil, err
			}
		}
		if object, found := c.byOID[oid].(*T); found {
			return f(c, object, args), nil
		}
		return nil, nil
	}}
}

var tableSize = ofObject("(regclass) int8", func(_ *Catalog, table *class, _ []any) any {
	_, bytes := table.size()
	return bytes
})

var functions = map[string]function{
	"format_type": {"(oid,int4) text", formatType},
	"pg_get_userbyid": {"(oid) name", func(c *Catalog, args []any) (any, error) {
		return c.access.Name(access.ID(argument[int64](args, 0))), nil
	}},
	"current_schemas": {"(bool) name[]", func(c *Catalog, args []any) (any, error) {
		return list(choose(argument[bool](args, 0) || slices.Contains(c.scope.Path, catalogSchema), c.path, c.path[1:])), nil
	}},
	"pg_table_is_visible": ofObject("(oid) bool", func(c *Catalog, table *class, _ []any) any { return c.isVisible(table) }),
	"pg_type_is_visible": ofObject("(oid) bool", func(c *Catalog, t *dataType, _ []any) any {
		return lookUp(c.objects, c.typeByName, "", t.name.Table) == t
	}),
	"pg_get_constraintdef": ofObject("(oid) text; (oid,bool) text", func(_ *Catalog, k *constraint, _ []any) any { return k.definition() }),
	"pg_get_indexdef":      ofObject("(oid) text; (oid,int4,bool) text", indexDefinition),
	"pg_get_viewdef": ofObject("(oid) text; (oid,bool) text; (oid,int4) text; (text) text; (text,bool) text", func(_ *Catalog, view *class, _ []any) any {
		return orNull(view.definition)
	}),
	"has_table_privilege": ofRole("text", "", hasTablePrivilege), "has_any_column_privilege": ofRole("text", "", hasAnyColumnPrivilege),
	"has_column_privilege": ofRole("text", "text int2", hasColumnPrivilege), "has_schema_privilege": ofRole("text", "", hasSchemaPrivilege),
	"has_database_privilege": ofRole("text", "", hasDatabasePrivilege), "has_tablespace_privilege": ofRole("text", "", hasTablespacePrivilege),
	"pg_has_role":   ofRole("name", "", hasRole),
	"pg_table_size": tableSize, "pg_relation_size": tableSize, "pg_total_relation_size": tableSize,
	"pg_indexes_size":  ofObject("(regclass) int8", func(*Catalog, *class, []any) any { return int64(0) }),
	"pg_database_size": {"(name) int8; (oid) int8", databaseSize},
}

// aliasFunction has three functions for each alias type, such as regclassin, regclassout and to_regclass.
func aliasFunction(name string) (function, bool) {
	if a, found := aliases[strings.TrimSuffix(name, "in")]; found && strings.HasSuffix(name, "in") {
		return function{"(text) oid", func(c *Catalog, args []any) (any, error) { return a.input(c, argument[string](args, 0)) }}, true
	}
	if a, found := aliases[strings.TrimSuffix(name, "out")]; found && strings.HasSuffix(name, "out") {
		return function{"(oid) text", func(c *Catalog, args []any) (any, error) { return a.output(c, argument[int64](args, 0)), nil }}, true
	}
	result, isLookUp := strings.CutPrefix(name, "to_")
	a, found := aliases[result]
	return function{"(text) " + result, func(c *Catalog, args []any) (any, error) {
		oid, err := a.named(c, argument[string](args, 0))
		if err != nil && pgerror.From(err, "").Code == pgerror.InvalidName {
			return nil, nil
		}
		return orNull(a.spell(c, oid)), err
	}}, found && isLookUp
}

func formatType(c *Catalog, args []any) (any, error) {
	oid := argument[int64](args, 0)
	t, found := c.byOID[oid].(*dataType)
	if !found {
		return choose(oid == 0, "-", "???"), nil
	}
	return c.spellType(t, choose(args[1] == nil, nil, new(argument[int64](args, 1)))), nil
}

func indexDefinition(c *Catalog, index *class, args []any) any {
	switch column, pretty := argument[int64](args, 1), argument[bool](args, 2); {
	case index.key == nil:
		return nil
	case column == 0:
		return index.key.indexDefinition(spellName(index.key.table.name, pretty && c.isVisible(index.key.table)))
	case column < 0 || column > int64(len(index.attributes)):
		return ""
	default:
		return query.QuoteName(index.attributes[column-1].name)
	}
}

// databaseSize counts the Iceberg tables' current files.
func databaseSize(c *Catalog, _ []any) (any, error) {
	var total int64
	for _, table := range c.classes {
		_, bytes := table.size()
		total += argument[int64]([]any{bytes}, 0)
	}
	return total, nil
}
