package system

import (
	"regexp"
	"strconv"
	"strings"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/query"
	"serac/sql/internal/syntax"
)

var namePart = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([^\s".]+))\s*(\.|$)`)

// SplitName reads a dotted name as SQL would.
func SplitName(text string) (parts []string, err error) {
	for rest := text; ; {
		match := namePart.FindStringSubmatch(rest)
		if match == nil {
			return nil, pgerror.New(pgerror.InvalidName, "invalid name syntax")
		}
		folded := strings.Map(func(r rune) rune { return choose('A' <= r && r <= 'Z', r+'a'-'A', r) }, match[2])
		if parts, rest = append(parts, strings.ReplaceAll(match[1], `""`, `"`)+folded), rest[len(match[0]):]; match[3] == "" {
			return parts, nil
		}
	}
}

func spellName(name iceberg.Name, visible bool) string {
	return choose(visible, "", query.QuoteName(name.Namespace)+".") + query.QuoteName(name.Table)
}

// lookUp goes along the search path if the schema is "".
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
	find  func(c *Catalog, schema, name string) int64
	spell func(c *Catalog, oid int64) string
}

func nameWith(oid int64, byName map[string]int64) string {
	for name, other := range byName {
		if other == oid {
			return query.QuoteName(name)
		}
	}
	return ""
}

// flatAlias is for objects whose names are all in one space.
func flatAlias(kind, missingCode string, byName func(*Catalog) map[string]int64) alias {
	return alias{
		kind, missingCode,
		func(c *Catalog, schema, name string) int64 {
			return choose(schema == "" || schema == catalogSchema, byName(c)[name], 0)
		},
		func(c *Catalog, oid int64) string { return nameWith(oid, byName(c)) },
	}
}

var aliases = map[string]alias{
	"regclass": {"relation", pgerror.UndefinedTable, func(c *Catalog, schema, name string) int64 {
		if found := lookUp(c.objects, c.classByName, schema, name); found != nil {
			return found.oid
		}
		return 0
	}, func(c *Catalog, oid int64) string {
		if found, exists := c.byOID[oid].(*class); exists && c.classByName[found.name] == found {
			return spellName(found.name, c.isVisible(found))
		}
		return ""
	}},
	"regtype": {"type", pgerror.UndefinedObject, func(c *Catalog, schema, name string) int64 {
		if found := lookUp(c.objects, c.typeByName, schema, name); found != nil {
			return found.oid
		}
		return 0
	}, func(c *Catalog, oid int64) string {
		if found, exists := c.byOID[oid].(*dataType); exists {
			return c.spellType(found, nil)
		}
		return ""
	}},
	"regproc":      flatAlias("function", pgerror.UndefinedFunction, func(c *Catalog) map[string]int64 { return c.procedureOIDs }),
	"regnamespace": flatAlias("schema", pgerror.InvalidSchemaName, func(c *Catalog) map[string]int64 { return c.schemas }),
	"regrole":      flatAlias("role", pgerror.UndefinedObject, (*Catalog).roleOIDs),
}

// splitTypeName has the parser read spellings such as "double precision[]". An array gets its name in pg_type.
func (c *Catalog) splitTypeName(text string) ([]string, error) {
	cast, err := syntax.ParseExpression("NULL::" + text)
	if err != nil || !cast.GetTypeCast().GetArg().GetAConst().GetIsnull() {
		return nil, pgerror.New(pgerror.SyntaxError, "invalid type name %q", text)
	}
	// The parser has dropped the database's name, if there was one.
	if written, err := SplitName(text); err == nil {
		if _, err := syntax.WithoutDatabase(written, c.database); err != nil {
			return nil, err
		}
	}
	parts := syntax.Names(cast.GetTypeCast().TypeName.Names)
	if len(cast.GetTypeCast().TypeName.ArrayBounds) > 0 {
		parts[len(parts)-1] = "_" + parts[len(parts)-1]
	}
	return parts, nil
}

// named returns 0 if nothing has the name.
func (a alias) named(c *Catalog, text string) (int64, error) {
	parts, err := choose(a.kind == "type", c.splitTypeName, SplitName)(text)
	if err != nil {
		return 0, err
	}
	if a.kind != "schema" && a.kind != "role" {
		parts, err = syntax.WithoutDatabase(parts, c.database)
		if err != nil {
			return 0, err
		}
	}
	return a.find(c, strings.Join(parts[:len(parts)-1], "."), parts[len(parts)-1]), nil
}

func (a alias) input(c *Catalog, text string) (int64, error) {
	if oid, err := strconv.ParseUint(choose(text == "-", "0", text), 10, 32); err == nil {
		return int64(oid), nil
	}
	oid, err := a.named(c, text)
	if oid == 0 && err == nil {
		err = pgerror.New(a.missingCode, "%s %q does not exist", a.kind, text)
	}
	return oid, err
}

func (a alias) output(c *Catalog, oid int64) string {
	if name := a.spell(c, oid); name != "" {
		return name
	}
	return choose(oid == 0, "-", strconv.FormatInt(oid, 10))
}
