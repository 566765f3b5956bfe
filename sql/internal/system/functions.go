package system

import (
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
)

// function has the signatures of a query.Function.
type function struct {
	signatures string
	call       func(o *objects, args []any) (any, error)
}

// argument returns the zero value for one that is NULL or left out.
func argument[T any](args []any, i int) (value T) {
	if i < len(args) {
		value, _ = args[i].(T)
	}
	return value
}

// ofObject makes a function of an OID, which gives NULL unless that is the OID of a T.
func ofObject[T any](signatures string, f func(o *objects, object *T, args []any) any) function {
	return function{signatures, func(o *objects, args []any) (any, error) {
		oid, isOID := args[0].(int64)
		if !isOID {
			var err error
			if oid, err = aliases["regclass"].input(o, argument[string](args, 0)); err != nil {
				return nil, err
			}
		}
		if object, found := o.byOID[oid].(*T); found {
			return f(o, object, args), nil
		}
		return nil, nil
	}}
}

var tableSize = ofObject("(regclass) int8", func(_ *objects, table *class, _ []any) any {
	_, bytes := table.size()
	return bytes
})

var functions = map[string]function{
	"format_type": {"(oid,int4) text", formatType},
	"pg_get_userbyid": {"(oid) name", func(o *objects, args []any) (any, error) {
		return o.access.Name(access.ID(argument[int64](args, 0))), nil
	}},
	"current_schemas": {"(bool) name[]", func(o *objects, args []any) (any, error) {
		return list(choose(argument[bool](args, 0) || o.pathNamesCatalog, o.path, o.path[1:])), nil
	}},
	"pg_table_is_visible": ofObject("(oid) bool", func(o *objects, table *class, _ []any) any {
		return o.isVisible(table)
	}),
	"pg_type_is_visible": ofObject("(oid) bool", func(o *objects, t *dataType, _ []any) any {
		return lookUp(o, o.typeByName, "", t.name.Table) == t
	}),
	"pg_get_constraintdef": ofObject("(oid) text; (oid,bool) text", func(_ *objects, k *constraint, _ []any) any {
		return k.definition()
	}),
	"pg_get_indexdef": ofObject("(oid) text; (oid,int4,bool) text", indexDefinition),
	"pg_get_viewdef": ofObject("(oid) text; (oid,bool) text; (oid,int4) text; (text) text; (text,bool) text",
		func(_ *objects, view *class, _ []any) any {
			return orNull(view.definition)
		}),
	"has_table_privilege":      ofRole("text", "", hasTablePrivilege),
	"has_any_column_privilege": ofRole("text", "", hasAnyColumnPrivilege),
	"has_column_privilege":     ofRole("text", "text int2", hasColumnPrivilege),
	"has_schema_privilege":     ofRole("text", "", hasSchemaPrivilege),
	"has_database_privilege":   ofRole("text", "", hasDatabasePrivilege),
	"has_tablespace_privilege": ofRole("text", "", hasTablespacePrivilege),
	"pg_has_role":              ofRole("name", "", hasRole),
	"pg_table_size":            tableSize,
	"pg_relation_size":         tableSize,
	"pg_total_relation_size":   tableSize,
	"pg_indexes_size":          ofObject("(regclass) int8", func(*objects, *class, []any) any { return int64(0) }),
	"pg_database_size":         {"(name) int8; (oid) int8", databaseSize},
}

// aliasFunction has three functions for each alias type, such as regclassin, regclassout and to_regclass.
func aliasFunction(name string) (function, bool) {
	if a, found := aliases[strings.TrimSuffix(name, "in")]; found && strings.HasSuffix(name, "in") {
		return function{
			"(text) oid", func(o *objects, args []any) (any, error) { return a.input(o, argument[string](args, 0)) },
		}, true
	}
	if a, found := aliases[strings.TrimSuffix(name, "out")]; found && strings.HasSuffix(name, "out") {
		return function{
			"(oid) text",
			func(o *objects, args []any) (any, error) { return a.output(o, argument[int64](args, 0)), nil },
		}, true
	}
	result, isLookUp := strings.CutPrefix(name, "to_")
	a, found := aliases[result]
	return function{"(text) " + result, func(o *objects, args []any) (any, error) {
		oid, err := a.named(o, argument[string](args, 0))
		if err != nil && pgerror.From(err, "").Code == pgerror.InvalidName {
			return nil, nil
		}
		return orNull(a.spell(o, oid)), err
	}}, found && isLookUp
}

func formatType(o *objects, args []any) (any, error) {
	oid := argument[int64](args, 0)
	t, found := o.byOID[oid].(*dataType)
	if !found {
		return choose(oid == 0, "-", "???"), nil
	}
	return o.spellType(t, choose(args[1] == nil, nil, new(argument[int64](args, 1)))), nil
}

func indexDefinition(o *objects, index *class, args []any) any {
	column := argument[int64](args, 1)
	pretty := argument[bool](args, 2)
	switch {
	case index.key == nil:
		return nil
	case column == 0:
		return index.key.indexDefinition(spellName(index.key.table.name, pretty && o.isVisible(index.key.table)))
	case column < 0 || column > int64(len(index.attributes)):
		return ""
	default:
		return query.QuoteName(index.attributes[column-1].name)
	}
}

// databaseSize counts the Iceberg tables' current files.
func databaseSize(o *objects, _ []any) (any, error) {
	var total int64
	for _, table := range o.classes {
		_, bytes := table.size()
		total += argument[int64]([]any{bytes}, 0)
	}
	return total, nil
}
