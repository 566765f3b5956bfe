package system

import (
	"cmp"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/iceberg"
	"serac/internal/row"
	"serac/sql/internal/relations"
)

// The OIDs of the access methods. Iceberg's is Serac's own.
const (
	heapOID    int64 = 2
	btreeOID   int64 = 403
	icebergOID int64 = 9000
)

// pgCatalog makes the rows of the relations in pg_catalog that describe objects.
type pgCatalog struct{ *objects }

var pgCatalogRelations = map[string]func(pgCatalog) []record{
	"pg_am":               pgCatalog.accessMethods,
	"pg_attrdef":          pgCatalog.defaults,
	"pg_attribute":        pgCatalog.attributes,
	"pg_class":            pgCatalog.classRows,
	"pg_collation":        pgCatalog.collationRows,
	"pg_constraint":       pgCatalog.constraintRows,
	"pg_database":         pgCatalog.databases,
	"pg_enum":             pgCatalog.enumLabels,
	"pg_index":            pgCatalog.indexes,
	"pg_indexes":          pgCatalog.indexSummaries,
	"pg_namespace":        pgCatalog.namespaces,
	"pg_proc":             pgCatalog.procedures,
	"pg_range":            pgCatalog.ranges,
	"pg_stat_user_tables": pgCatalog.statistics,
	"pg_tables":           pgCatalog.tableSummaries,
	"pg_tablespace":       pgCatalog.tablespaces,
	"pg_type":             pgCatalog.typeRows,
	"pg_views":            pgCatalog.viewSummaries,
}

func (p pgCatalog) accessMethods() []record {
	return []record{
		{"oid": heapOID, "amname": "heap", "amtype": "t"}, {"oid": btreeOID, "amname": "btree", "amtype": "i"},
		{"oid": icebergOID, "amname": "iceberg", "amtype": "t"},
	}
}

func (c *class) accessMethod() int64 {
	if c.stored != nil && c.stored.Heap == nil && c.kind == kindTable {
		return icebergOID
	}
	return map[string]int64{kindTable: heapOID, kindIndex: btreeOID}[c.kind]
}

func (p pgCatalog) classRows() (records []record) {
	for _, class := range p.classes {
		rows, _ := class.size()
		acl := p.classACL(class)
		records = append(records, record{
			"oid":            class.oid,
			"relname":        class.name.Table,
			"relnamespace":   p.schemas[class.name.Namespace],
			"relowner":       int64(acl.Owner),
			"relacl":         p.aclItems(acl),
			"relam":          class.accessMethod(),
			"reltuples":      float64(rows),
			"relhasindex":    len(class.keys) > 0,
			"relpersistence": "p",
			"relkind":        class.kind,
			"relnatts":       int64(len(class.attributes)),
			"relhasrules":    class.kind == kindView,
			"relispopulated": true,
			"relreplident":   choose(class.kind == kindTable && class.stored != nil, "d", "n"),
			"reloptions":     class.options(),
		})
	}
	return records
}

func (p pgCatalog) attributes() (records []record) {
	for _, class := range p.classes {
		for i, a := range class.attributes {
			t := a.dataType
			records = append(records, record{
				"attrelid":     class.oid,
				"attname":      a.name,
				"atttypid":     t.oid,
				"attlen":       t.length,
				"attnum":       int64(i + 1),
				"atttypmod":    a.modifier,
				"attndims":     choose[int64](t.element != nil, 1, 0),
				"attbyval":     t.isByValue(),
				"attalign":     t.alignment,
				"attstorage":   t.storage,
				"attnotnull":   a.notNull,
				"atthasdef":    a.defaultSQL != "",
				"attislocal":   true,
				"attcollation": a.collationOID(),
			})
		}
	}
	return records
}

func (p pgCatalog) defaults() (records []record) {
	for _, class := range p.classes {
		for i, a := range class.attributes {
			if a.defaultSQL != "" {
				records = append(records, record{
					"oid":     a.defaultOID,
					"adrelid": class.oid,
					"adnum":   int64(i + 1),
					"adbin":   a.defaultSQL,
				})
			}
		}
	}
	return records
}

func (p pgCatalog) constraintRows() (records []record) {
	for _, k := range p.constraints {
		r := record{
			"oid":           k.oid,
			"conname":       k.name,
			"connamespace":  p.schemas[k.table.name.Namespace],
			"contype":       k.kind,
			"conenforced":   true,
			"convalidated":  true,
			"conrelid":      k.table.oid,
			"confupdtype":   " ",
			"confdeltype":   " ",
			"confmatchtype": " ",
			"conislocal":    true,
			"connoinherit":  k.index != nil,
			"conkey":        list(k.columns),
		}
		if k.index != nil {
			r["conindid"] = k.index.oid
		}
		records = append(records, r)
	}
	return records
}

func (p pgCatalog) indexes() (records []record) {
	for _, index := range p.ofKind(kindIndex) {
		k := index.key
		count := int64(len(index.attributes))
		zeros := list(make([]int64, count))
		collations := []any{}
		for _, a := range index.attributes {
			collations = append(collations, a.collationOID())
		}
		records = append(records, record{
			"indexrelid":   index.oid,
			"indrelid":     k.table.oid,
			"indnatts":     count,
			"indnkeyatts":  count,
			"indisunique":  true,
			"indisprimary": k.kind == primaryKey,
			"indimmediate": true,
			"indisvalid":   true,
			"indisready":   true,
			"indislive":    true,
			"indkey":       list(k.columns),
			"indcollation": collations,
			"indclass":     zeros,
			"indoption":    zeros,
		})
	}
	return records
}

func (p pgCatalog) indexSummaries() (records []record) {
	for _, index := range p.ofKind(kindIndex) {
		table := index.key.table.name
		records = append(records, record{
			"schemaname": table.Namespace,
			"tablename":  table.Table,
			"indexname":  index.name.Table,
			"indexdef":   index.key.indexDefinition(spellName(table, false)),
		})
	}
	return records
}

func (p pgCatalog) tableSummaries() (records []record) {
	for _, table := range p.ofKind(kindTable) {
		records = append(records, record{
			"schemaname":  table.name.Namespace,
			"tablename":   table.name.Table,
			"tableowner":  p.ownerOf(table),
			"hasindexes":  len(table.keys) > 0,
			"hasrules":    false,
			"hastriggers": false,
			"rowsecurity": false,
		})
	}
	return records
}

func (p pgCatalog) viewSummaries() (records []record) {
	for _, view := range p.ofKind(kindView) {
		records = append(records, record{
			"schemaname": view.name.Namespace,
			"viewname":   view.name.Table,
			"viewowner":  p.ownerOf(view),
			"definition": orNull(view.definition),
		})
	}
	return records
}

func (p pgCatalog) statistics() (records []record) {
	for _, table := range p.ofKind(kindTable) {
		rows, _ := table.size()
		if table.stored != nil {
			records = append(records, record{
				"relid":      table.oid,
				"schemaname": table.name.Namespace,
				"relname":    table.name.Table,
				"n_live_tup": choose[any](rows < 0, nil, rows),
			})
		}
	}
	return records
}

var preferredTypes = []string{"bool", "text", "oid", "float8", "inet", "timestamptz", "interval", "varbit"}

func (p pgCatalog) typeRows() (records []record) {
	for _, t := range p.types {
		r := record{
			"oid":            t.oid,
			"typname":        t.name.Table,
			"typnamespace":   p.schemas[t.name.Namespace],
			"typowner":       superuserOID,
			"typlen":         t.length,
			"typbyval":       t.isByValue(),
			"typtype":        t.kind,
			"typcategory":    t.category,
			"typispreferred": t.base == nil && slices.Contains(preferredTypes, t.name.Table),
			"typisdefined":   true,
			"typdelim":       choose(t.oid == pgtype.BoxOID || t.oid == pgtype.BoxArrayOID, ";", ","),
			"typelem":        t.elementOID,
			"typinput":       t.functions[0],
			"typoutput":      t.functions[1],
			"typreceive":     t.functions[2],
			"typsend":        t.functions[3],
			"typalign":       t.alignment,
			"typstorage":     t.storage,
			"typtypmod":      int64(-1),
			"typcollation":   t.collation,
		}
		if t.category == "A" {
			r["typsubscript"] = arraySubscript
		}
		if t.array != nil {
			r["typarray"] = t.array.oid
		}
		if t.base != nil {
			r["typbasetype"] = t.base.oid
			r["typtypmod"] = t.baseModifier
		}
		records = append(records, r)
	}
	return records
}

func (p pgCatalog) enumLabels() (records []record) {
	taken := maps.Clone(p.oids)
	for _, t := range p.types {
		for i, label := range t.labels {
			records = append(records, record{
				"oid":           taken.assign("label", t.name.Namespace, t.name.Table, label),
				"enumtypid":     t.oid,
				"enumsortorder": float64(i + 1),
				"enumlabel":     label,
			})
		}
	}
	return records
}

func (p pgCatalog) procedures() (records []record) {
	for _, name := range slices.Sorted(maps.Keys(p.procedureOIDs)) {
		records = append(records, record{
			"oid":          p.procedureOIDs[name],
			"proname":      name,
			"pronamespace": catalogOID,
			"proowner":     superuserOID,
			"prokind":      "f",
		})
	}
	return records
}

func (p pgCatalog) ranges() (records []record) {
	oid := func(name string) int64 { return p.typeByName[iceberg.Name{Namespace: catalogSchema, Table: name}].oid }
	for _, pair := range [][2]string{
		{"int4", "int4"}, {"num", "numeric"}, {"ts", "timestamp"},
		{"tstz", "timestamptz"}, {"date", "date"}, {"int8", "int8"},
	} {
		records = append(records, record{
			"rngtypid":      oid(pair[0] + "range"),
			"rngsubtype":    oid(pair[1]),
			"rngmultitypid": oid(pair[0] + "multirange"),
		})
	}
	return records
}

var providerCodes = map[row.Provider]string{"": "d", row.Builtin: "b", row.Libc: "c", row.ICU: "i"}

func (p pgCatalog) collationRows() (records []record) {
	for _, k := range p.collations {
		r := record{
			"oid":                 k.oid,
			"collname":            k.Name,
			"collnamespace":       p.schemas[k.Schema],
			"collowner":           superuserOID,
			"collprovider":        providerCodes[k.Provider],
			"collisdeterministic": !k.Nondeterministic,
			"collencoding":        utf8Encoding,
			"collicurules":        orNull(k.Rules),
		}
		if k.Provider == row.Libc {
			r["collcollate"] = k.Locale
			r["collctype"] = cmp.Or(k.Ctype, k.Locale)
		} else {
			r["colllocale"] = orNull(k.Locale)
		}
		records = append(records, r)
	}
	return records
}

const (
	defaultTablespaceOID int64 = 1663
	utf8Encoding         int64 = 6
	noLimit              int64 = -1
)

func (p pgCatalog) namespaces() (records []record) {
	for _, name := range slices.Sorted(maps.Keys(p.schemas)) {
		acl := p.schemaACL(name)
		records = append(records, record{
			"oid":      p.schemas[name],
			"nspname":  name,
			"nspowner": int64(acl.Owner),
			"nspacl":   p.aclItems(acl),
		})
	}
	return records
}

// databases has the one database, under the name by which the client reached it.
func (p pgCatalog) databases() []record {
	return []record{{
		"oid":            databaseOID,
		"datname":        p.database,
		"datdba":         superuserOID,
		"encoding":       utf8Encoding,
		"datlocprovider": "b",
		"datallowconn":   true,
		"datconnlimit":   noLimit,
		"dattablespace":  defaultTablespaceOID,
		"datcollate":     "C",
		"datctype":       "C",
		"datlocale":      "C.UTF-8",
		"datacl":         p.aclItems(p.access.ACL(relations.DatabaseObject)),
	}}
}

func (p pgCatalog) tablespaces() []record {
	return []record{{"oid": defaultTablespaceOID, "spcname": "pg_default", "spcowner": superuserOID}}
}
