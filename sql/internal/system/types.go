package system

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/iceberg"
	"serac/internal/row"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
	"serac/sql/internal/syntax"
)

// modifierHeader is added to a length or precision in a type's modifier.
const modifierHeader = 4

// dataType is a row of pg_type.
type dataType struct {
	oid                                int64
	name                               iceberg.Name
	length, collation, elementOID      int64
	kind, category, alignment, storage string
	// functions are those for input, output, receiving and sending.
	functions [4]string
	// spelled is set for a built-in type.
	spelled string

	element, array *dataType
	// base and baseModifier are set for a domain.
	base         *dataType
	baseModifier int64
	// labels are set for an enum.
	labels []string
}

func (t *dataType) addArray(oid int64) *dataType {
	t.array = &dataType{
		oid:        oid,
		name:       iceberg.Name{Namespace: t.name.Namespace, Table: "_" + t.name.Table},
		length:     -1,
		collation:  t.collation,
		elementOID: t.oid,
		kind:       choose(t.oid == pgtype.RecordOID, "p", "b"),
		category:   choose(t.oid == pgtype.RecordOID, "P", "A"),
		alignment:  choose(t.alignment == "d", "d", "i"),
		storage:    "x",
		element:    t,
		functions:  [4]string{"array_in", "array_out", "array_recv", "array_send"},
	}
	return t.array
}

func (o *objects) addType(t *dataType) {
	o.types = append(o.types, t)
	o.typeByName[t.name] = t
	o.byOID[t.oid] = t
}

// typeOf shows a type that the source defines, other than an enum or citext, as a domain over the type that queries
// give for it.
func (o *objects) typeOf(column row.Column) (_ *dataType, modifier int64) {
	field := query.FieldOf(column)
	given, known := o.byOID[int64(field.OID)].(*dataType)
	if !known {
		given, _ = o.byOID[pgtype.TextOID].(*dataType)
	}
	if own := o.ownType(column.Postgres); own != nil {
		given = choose(column.Type.IsList(), own.array, own)
		if column.Postgres.Base == "" || strings.TrimSuffix(column.Postgres.Name, "[]") == column.Postgres.Base {
			return given, -1
		}
	}
	spelled, isArray := strings.CutSuffix(column.Postgres.Name, "[]")
	if open := strings.LastIndex(spelled, "("); open >= 0 && strings.HasSuffix(spelled, ")") {
		spelled = spelled[:open]
	}
	// The source qualifies the name of every type that is not built in.
	parts, _ := syntax.SplitName(spelled)
	if len(parts) != 2 {
		return given, int64(field.Modifier)
	}
	if !isArray || given.element == nil {
		domain := o.domain(parts[0], parts[1], given, int64(field.Modifier))
		return choose(isArray, given, domain), -1
	}
	return o.domain(parts[0], parts[1], given.element, int64(field.Modifier)).array, -1
}

// sourceTypeName moves a type to the default schema if Serac lacks its own.
func (o *objects) sourceTypeName(schema, name string) iceberg.Name {
	return iceberg.Name{Namespace: choose(o.schemas[schema] != 0, schema, relations.DefaultSchema), Table: name}
}

// ownType returns nil unless a column's values are of a type that has the OID which queries give for it.
func (o *objects) ownType(column row.PostgresType) *dataType {
	oid, arrayOID := query.OwnOIDs(column)
	parts, _ := syntax.SplitName(cmp.Or(column.Base, strings.TrimSuffix(column.Name, "[]")))
	if oid == 0 || len(parts) != 2 {
		return nil
	}
	t, known := o.byOID[int64(oid)].(*dataType)
	if !known {
		t = &dataType{length: 4, kind: enumKind, category: "E", alignment: "i", storage: "p", functions: enumFunctions}
		if column.Labels == "" {
			*t = *o.typeByName[iceberg.Name{Namespace: catalogSchema, Table: "text"}]
		}
		t.oid = int64(oid)
		t.name = o.sourceTypeName(parts[0], parts[1])
		t.spelled = ""
		o.oids[t.oid] = true
		o.oids[int64(arrayOID)] = true
		o.addType(t)
		o.addType(t.addArray(int64(arrayOID)))
	}
	// Of the tables that have an enum, the one with the most labels is the newest.
	if labels := column.Labels.List(); len(labels) > len(t.labels) {
		t.labels = labels
	}
	return t
}

const enumKind = "e"

var enumFunctions = [4]string{"enum_in", "enum_out", "enum_recv", "enum_send"}

func (o *objects) domain(schema, name string, base *dataType, modifier int64) *dataType {
	full := o.sourceTypeName(schema, name)
	if earlier := o.typeByName[full]; earlier != nil {
		// Two sources may mean different types by one name.
		return choose(earlier.base == base, earlier, base)
	}
	t := *base
	t.oid = o.assign("type", full.Namespace, name)
	t.name = full
	t.kind = "d"
	t.spelled = ""
	t.labels = nil
	t.element = nil
	t.elementOID = 0
	t.base = base
	t.baseModifier = modifier
	o.addType(&t)
	o.addType(t.addArray(o.assign("array", full.Namespace, name)))
	return &t
}

// spellType is format_type. Without a modifier, even -1, it gives the name that takes any length.
func (o *objects) spellType(t *dataType, modifier *int64) string {
	switch {
	case t.element != nil:
		return o.spellType(t.element, modifier) + "[]"
	case t.spelled == "":
		return spellName(t.name, lookUp(o, o.typeByName, "", t.name.Table) == t)
	case modifier == nil:
		return t.spelled
	}
	if spelled, known := query.SpellType(uint32(t.oid), int32(*modifier)); known {
		return spelled
	}
	switch {
	case *modifier < 0:
		return choose(t.oid == pgtype.BitOID, `"bit"`, t.spelled)
	case t.oid == pgtype.TimetzOID:
		return fmt.Sprintf("time(%d) with time zone", *modifier)
	}
	return fmt.Sprintf("%s(%d)", t.spelled, *modifier)
}

const arraySubscript = "array_subscript_handler"

func (t *dataType) isByValue() bool {
	return slices.Contains([]int64{1, 2, 4, 8}, t.length) && t.oid != pgtype.Macaddr8OID
}
