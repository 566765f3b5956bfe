package system

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/sql/internal/access"
)

// standardViews makes the rows of information_schema, which shows only what the current role may use.
type standardViews struct{ *objects }

var standardRelations = map[string]func(standardViews) []record{
	"columns":                 standardViews.columns,
	"constraint_column_usage": standardViews.constraintColumns,
	"key_column_usage":        standardViews.keyColumns,
	"role_table_grants":       standardViews.roleGrants,
	"schemata":                standardViews.schemata,
	"table_constraints":       standardViews.tableConstraints,
	"table_privileges":        standardViews.tablePrivileges,
	"tables":                  standardViews.tables,
	"views":                   standardViews.views,
}

func yesOrNo(truth bool) string { return choose(truth, "YES", "NO") }

// about adds to a record of information_schema the names of the table that it is about.
func (v standardViews) about(table *class, r record) record {
	r["table_catalog"] = v.database
	r["table_schema"] = table.name.Namespace
	r["table_name"] = table.name.Table
	return r
}

func (v standardViews) aboutConstraint(k *constraint, r record) record {
	r["constraint_catalog"] = v.database
	r["constraint_schema"] = k.table.name.Namespace
	r["constraint_name"] = k.name
	return v.about(k.table, r)
}

func (c *class) isWritable() bool { return c.stored != nil && c.kind == kindTable }

// The privileges that information_schema knows, on a table and on a column.
const (
	columnPrivileges   = access.Select | access.Insert | access.Update | access.References
	standardPrivileges = columnPrivileges | access.Delete | access.Truncate | access.Trigger
)

// mayUse reports whether the current role owns an object, or has any of some privileges on it.
func (v standardViews) mayUse(acl access.ACL, anyOf access.Privilege) bool {
	held, _ := v.access.Privileges(v.role, acl)
	return held&anyOf != 0 || v.access.HasPrivilegesOf(v.role, acl.Owner)
}

func (v standardViews) usable(anyOf access.Privilege, kinds ...string) (classes []*class) {
	for _, kind := range kinds {
		classes = append(classes, v.ofKind(kind)...)
	}
	return slices.DeleteFunc(classes, func(class *class) bool { return !v.mayUse(v.classACL(class), anyOf) })
}

func (v standardViews) usableConstraints(anyOf access.Privilege) []*constraint {
	return slices.DeleteFunc(slices.Clone(v.constraints), func(k *constraint) bool {
		return !v.mayUse(v.classACL(k.table), anyOf)
	})
}

func (v standardViews) tablePrivileges() []record { return v.tableGrants(true) }

func (v standardViews) roleGrants() []record { return v.tableGrants(false) }

// tableGrants has what the current role has given or been given, and perhaps all that PUBLIC has.
func (v standardViews) tableGrants(allOfPublic bool) (records []record) {
	acts := func(role access.ID) bool {
		return role != access.Public && v.access.HasPrivilegesOf(v.role, role)
	}
	for _, class := range slices.Concat(v.ofKind(kindTable), v.ofKind(kindView)) {
		acl := v.classACL(class)
		for _, g := range acl.Effective() {
			toAll := g.Grantee == access.Public
			for _, name := range []string{"INSERT", "SELECT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER"} {
				one := access.PrivilegeNamed(name)
				if g.Privileges&one != 0 && (acts(g.Grantor) || acts(g.Grantee) || toAll && allOfPublic) {
					records = append(records, v.about(class, record{
						"grantor":        v.access.Name(g.Grantor),
						"grantee":        choose(toAll, "PUBLIC", v.access.Name(g.Grantee)),
						"privilege_type": name,
						"is_grantable": yesOrNo(g.Grantable&one != 0 ||
							v.access.HasPrivilegesOf(g.Grantee, acl.Owner)),
						"with_hierarchy": yesOrNo(one == access.Select),
					}))
				}
			}
		}
	}
	return records
}

func (v standardViews) schemata() (records []record) {
	for _, name := range slices.Sorted(maps.Keys(v.schemas)) {
		if acl := v.schemaACL(name); v.mayUse(acl, access.Schema.All()) {
			records = append(records, record{
				"catalog_name": v.database,
				"schema_name":  name,
				"schema_owner": v.access.Name(acl.Owner),
			})
		}
	}
	return records
}

func (v standardViews) tables() (records []record) {
	for _, class := range v.usable(standardPrivileges, kindTable, kindView) {
		records = append(records, v.about(class, record{
			"table_type":         choose(class.kind == kindView, "VIEW", "BASE TABLE"),
			"is_insertable_into": yesOrNo(class.isWritable()),
			"is_typed":           "NO",
		}))
	}
	return records
}

func (v standardViews) views() (records []record) {
	for _, view := range v.usable(standardPrivileges, kindView) {
		records = append(records, v.about(view, record{
			"view_definition":            orNull(choose(v.mayUse(v.classACL(view), 0), view.definition, "")),
			"check_option":               "NONE",
			"is_updatable":               "NO",
			"is_insertable_into":         "NO",
			"is_trigger_updatable":       "NO",
			"is_trigger_deletable":       "NO",
			"is_trigger_insertable_into": "NO",
		}))
	}
	return records
}

func (v standardViews) columns() (records []record) {
	for _, class := range v.usable(columnPrivileges, kindTable, kindView) {
		for i, a := range class.attributes {
			r := record{
				"column_name":         a.name,
				"ordinal_position":    int64(i + 1),
				"column_default":      orNull(a.defaultSQL),
				"is_nullable":         yesOrNo(!a.notNull),
				"dtd_identifier":      strconv.Itoa(i + 1),
				"is_self_referencing": "NO",
				"is_identity":         "NO",
				"identity_cycle":      "NO",
				"is_generated":        "NEVER",
				"is_updatable":        yesOrNo(class.isWritable()),
			}
			t := a.dataType
			modifier := a.modifier
			if t.base != nil {
				r["domain_catalog"] = v.database
				r["domain_schema"] = t.name.Namespace
				r["domain_name"] = t.name.Table
				t, modifier = t.base, t.baseModifier
			}
			r["data_type"] = choose(t.category == "A", "ARRAY", cmp.Or(t.spelled, "USER-DEFINED"))
			if k := a.collation; k != nil && a.hasOwnCollation {
				r["collation_catalog"] = v.database
				r["collation_schema"] = k.Schema
				r["collation_name"] = k.Name
			}
			r["udt_catalog"] = v.database
			r["udt_schema"] = t.name.Namespace
			r["udt_name"] = t.name.Table
			maps.Copy(r, v.measures(t, modifier))
			records = append(records, v.about(class, r))
		}
	}
	return records
}

// measures has the columns of information_schema.columns for length, precision and scale.
func (v standardViews) measures(t *dataType, modifier int64) record {
	const header, longestCharacter, longestValue, microseconds int64 = modifierHeader, 4, 1 << 30, 6
	given := func(value int64) any { return choose[any](modifier < 0, nil, value) }
	switch t.oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		return record{"numeric_precision": 8 * t.length, "numeric_precision_radix": int64(2), "numeric_scale": int64(0)}
	case pgtype.Float4OID, pgtype.Float8OID:
		return record{
			"numeric_precision":       choose[int64](t.oid == pgtype.Float4OID, 24, 53),
			"numeric_precision_radix": int64(2),
		}
	case pgtype.NumericOID:
		return record{
			"numeric_precision":       given((modifier - header) >> 16),
			"numeric_precision_radix": int64(10),
			"numeric_scale":           given((modifier - header) & 0xFFFF),
		}
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID:
		return record{
			"character_maximum_length": given(modifier - header),
			"character_octet_length":   choose(modifier < 0, longestValue, (modifier-header)*longestCharacter),
		}
	case pgtype.BitOID, pgtype.VarbitOID:
		return record{"character_maximum_length": given(modifier)}
	case pgtype.DateOID:
		return record{"datetime_precision": int64(0)}
	case pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return record{"datetime_precision": choose(modifier < 0, microseconds, modifier)}
	case pgtype.IntervalOID:
		_, fields, _ := strings.Cut(v.spellType(t, &modifier), " ")
		return record{
			"datetime_precision": min(modifier&0xFFFF, microseconds),
			"interval_type":      orNull(strings.ToUpper(fields)),
		}
	}
	return nil
}

func (v standardViews) tableConstraints() (records []record) {
	for _, k := range v.usableConstraints(standardPrivileges &^ access.Select) {
		records = append(records, v.aboutConstraint(k, record{
			"constraint_type": map[string]string{
				primaryKey: "PRIMARY KEY",
				uniqueKey:  "UNIQUE",
				notNull:    "CHECK",
			}[k.kind],
			"is_deferrable":      "NO",
			"initially_deferred": "NO",
			"enforced":           "YES",
			"nulls_distinct":     choose[any](k.kind == uniqueKey, "YES", nil),
		}))
	}
	return records
}

func (v standardViews) columnsOf(constraints []*constraint) (records []record) {
	for _, k := range constraints {
		for i, a := range k.attributes() {
			records = append(records,
				v.aboutConstraint(k, record{"column_name": a.name, "ordinal_position": int64(i + 1)}))
		}
	}
	return records
}

func (v standardViews) constraintColumns() []record { return v.columnsOf(v.usableConstraints(0)) }

func (v standardViews) keyColumns() []record {
	return v.columnsOf(slices.DeleteFunc(v.usableConstraints(columnPrivileges), func(k *constraint) bool {
		return k.index == nil
	}))
}
