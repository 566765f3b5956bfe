package system

import (
	"strconv"
	"strings"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
)

func spellName(name iceberg.Name, visible bool) string {
	return choose(visible, "", query.QuoteName(name.Namespace)+".") + query.QuoteName(name.Table)
}

// lookUp finds an object in a schema, or along the search path if the schema is "". It returns nil if there is none.
func lookUp[T any](o *objects, byName map[iceberg.Name]*T, schema, name string) *T {
	for _, schema := range choose(schema == "", o.path, []string{schema}) {
		if found := byName[iceberg.Name{Namespace: schema, Table: name}]; found != nil {
			return found
		}
	}
	return nil
}

func (o *objects) isVisible(c *class) bool { return lookUp(o, o.classByName, "", c.name.Table) == c }

// alias is a type such as regclass, whose values are OIDs that show as names.
type alias struct {
	kind, missingCode string
	// find returns 0, and spell "", if there is no such object.
	find  func(o *objects, schema, name string) int64
	spell func(o *objects, oid int64) string
}

func nameWith(oid int64, byName map[string]int64) string {
	for name, other := range byName {
		if other == oid {
			return query.QuoteName(name)
		}
	}
	return ""
}

// flatAlias returns the alias type for objects whose names are all in one namespace.
func flatAlias(kind, missingCode string, byName func(*objects) map[string]int64) alias {
	return alias{
		kind, missingCode,
		func(o *objects, schema, name string) int64 {
			return choose(schema == "" || schema == catalogSchema, byName(o)[name], 0)
		},
		func(o *objects, oid int64) string { return nameWith(oid, byName(o)) },
	}
}

var aliases = map[string]alias{
	"regclass": {"relation", pgerror.UndefinedTable, func(o *objects, schema, name string) int64 {
		if found := lookUp(o, o.classByName, schema, name); found != nil {
			return found.oid
		}
		return 0
	}, func(o *objects, oid int64) string {
		if found, exists := o.byOID[oid].(*class); exists && o.classByName[found.name] == found {
			return spellName(found.name, o.isVisible(found))
		}
		return ""
	}},
	"regtype": {"type", pgerror.UndefinedObject, func(o *objects, schema, name string) int64 {
		if found := lookUp(o, o.typeByName, schema, name); found != nil {
			return found.oid
		}
		return 0
	}, func(o *objects, oid int64) string {
		if found, exists := o.byOID[oid].(*dataType); exists {
			return o.spellType(found, nil)
		}
		return ""
	}},
	"regproc": flatAlias("function", pgerror.UndefinedFunction, func(o *objects) map[string]int64 {
		return o.procedureOIDs
	}),
	"regnamespace": flatAlias("schema", pgerror.InvalidSchemaName,
		func(o *objects) map[string]int64 { return o.schemas }),
	"regrole": flatAlias("role", pgerror.UndefinedObject, (*objects).roleOIDs),
}

// splitTypeName has the parser read spellings such as "double precision[]". An array gets its name in pg_type.
func (o *objects) splitTypeName(text string) ([]string, error) {
	cast, err := syntax.ParseExpression("NULL::" + text)
	if err != nil || !cast.GetTypeCast().GetArg().GetAConst().GetIsnull() {
		return nil, pgerror.New(pgerror.SyntaxError, "invalid type name %q", text)
	}
	// The parser has dropped the database's name, if there was one.
	if written, err := syntax.SplitName(text); err == nil {
		if _, err := syntax.WithoutDatabase(written, o.database); err != nil {
			return nil, err
		}
	}
	parts := syntax.Names(cast.GetTypeCast().TypeName.Names)
	if len(cast.GetTypeCast().TypeName.ArrayBounds) > 0 {
		parts[len(parts)-1] = "_" + parts[len(parts)-1]
	}
	return parts, nil
}

// named returns the OID of the object that a text names, or 0 if there is none.
func (a alias) named(o *objects, text string) (int64, error) {
	parts, err := choose(a.kind == "type", o.splitTypeName, syntax.SplitName)(text)
	if err != nil {
		return 0, err
	}
	if a.kind != "schema" && a.kind != "role" {
		parts, err = syntax.WithoutDatabase(parts, o.database)
		if err != nil {
			return 0, err
		}
	}
	return a.find(o, strings.Join(parts[:len(parts)-1], "."), parts[len(parts)-1]), nil
}

func (a alias) input(o *objects, text string) (int64, error) {
	if oid, err := strconv.ParseUint(choose(text == "-", "0", text), 10, 32); err == nil {
		return int64(oid), nil
	}
	oid, err := a.named(o, text)
	if oid == 0 && err == nil {
		err = pgerror.New(a.missingCode, "%s %q does not exist", a.kind, text)
	}
	return oid, err
}

func (a alias) output(o *objects, oid int64) string {
	if name := a.spell(o, oid); name != "" {
		return name
	}
	return choose(oid == 0, "-", strconv.FormatInt(oid, 10))
}

func (o *objects) roleOIDs() map[string]int64 {
	byName := map[string]int64{}
	for _, role := range o.access.All() {
		byName[role.Name] = int64(role.ID)
	}
	return byName
}
