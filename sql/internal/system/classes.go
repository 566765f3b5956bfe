package system

import "slices"

// The OIDs of the access methods. Iceberg's is Serac's own.
const (
	heapOID    int64 = 2
	btreeOID   int64 = 403
	icebergOID int64 = 9000
)

func (c *Catalog) accessMethods() []record {
	return []record{
		{"oid": heapOID, "amname": "heap", "amtype": "t"}, {"oid": btreeOID, "amname": "btree", "amtype": "i"}, {"oid": icebergOID, "amname": "iceberg", "amtype": "t"},
	}
}

func (c *class) accessMethod() int64 {
	if c.stored != nil && c.stored.Heap == nil && c.kind == kindTable {
		return icebergOID
	}
	return map[string]int64{kindTable: heapOID, kindIndex: btreeOID}[c.kind]
}

func (c *Catalog) classRows() (records []record) {
	for _, class := range c.classes {
		rows, _ := class.size()
		acl := c.classACL(class)
		records = append(records, record{
			"oid": class.oid, "relname": class.name.Table, "relnamespace": c.schemas[class.name.Namespace], "relowner": int64(acl.Owner), "relacl": c.aclItems(acl),
			"relam": class.accessMethod(), "reltuples": float64(rows), "relhasindex": len(class.keys) > 0, "relpersistence": "p", "relkind": class.kind,
			"relnatts": int64(len(class.attributes)), "relhasrules": class.kind == kindView, "relispopulated": true,
			"relreplident": choose(class.kind == kindTable && class.stored != nil, "d", "n"), "reloptions": class.options(),
		})
	}
	return records
}

func (c *Catalog) attributes() (records []record) {
	for _, class := range c.classes {
		for i, a := range class.attributes {
			t := a.dataType
			records = append(records, record{
				"attrelid": class.oid, "attname": a.name, "atttypid": t.oid, "attlen": t.length, "attnum": int64(i + 1), "atttypmod": a.modifier,
				"attndims": choose[int64](t.element != nil, 1, 0), "attbyval": t.isByValue(), "attalign": t.alignment, "attstorage": t.storage,
				"attnotnull": a.notNull, "atthasdef": a.defaultSQL != "", "attislocal": true, "attcollation": a.collationOID(),
			})
		}
	}
	return records
}

func (c *Catalog) defaults() (records []record) {
	for _, class := range c.classes {
		for i, a := range class.attributes {
			if a.defaultSQL != "" {
				records = append(records, record{"oid": a.defaultOID, "adrelid": class.oid, "adnum": int64(i + 1), "adbin": a.defaultSQL})
			}
		}
	}
	return records
}

func (c *Catalog) constraintRows() (records []record) {
	for _, k := range c.constraints {
		r := record{
			"oid": k.oid, "conname": k.name, "connamespace": c.schemas[k.table.name.Namespace], "contype": k.kind, "conenforced": true,
			"convalidated": true, "conrelid": k.table.oid, "confupdtype": " ", "confdeltype": " ", "confmatchtype": " ", "conislocal": true,
			"connoinherit": k.index != nil, "conkey": list(k.columns),
		}
		if k.index != nil {
			r["conindid"] = k.index.oid
		}
		records = append(records, r)
	}
	return records
}

func (c *Catalog) ofKind(kind string) []*class {
	return slices.DeleteFunc(slices.Clone(c.classes), func(class *class) bool { return class.kind != kind })
}

func (c *Catalog) indexes() (records []record) {
	for _, index := range c.ofKind(kindIndex) {
		k, count := index.key, int64(len(index.attributes))
		zeros, collations := list(make([]int64, count)), []any{}
		for _, a := range index.attributes {
			collations = append(collations, a.collationOID())
		}
		records = append(records, record{
			"indexrelid": index.oid, "indrelid": k.table.oid, "indnatts": count, "indnkeyatts": count, "indisunique": true,
			"indisprimary": k.kind == primaryKey, "indimmediate": true, "indisvalid": true, "indisready": true, "indislive": true,
			"indkey": list(k.columns), "indcollation": collations, "indclass": zeros, "indoption": zeros,
		})
	}
	return records
}

func (c *Catalog) indexSummaries() (records []record) {
	for _, index := range c.ofKind(kindIndex) {
		table := index.key.table.name
		records = append(records, record{
			"schemaname": table.Namespace, "tablename": table.Table, "indexname": index.name.Table, "indexdef": index.key.indexDefinition(spellName(table, false)),
		})
	}
	return records
}

func (c *Catalog) tableSummaries() (records []record) {
	for _, table := range c.ofKind(kindTable) {
		records = append(records, record{
			"schemaname": table.name.Namespace, "tablename": table.name.Table, "tableowner": c.ownerOf(table), "hasindexes": len(table.keys) > 0,
			"hasrules": false, "hastriggers": false, "rowsecurity": false,
		})
	}
	return records
}

func (c *Catalog) viewSummaries() (records []record) {
	for _, view := range c.ofKind(kindView) {
		records = append(records, record{"schemaname": view.name.Namespace, "viewname": view.name.Table, "viewowner": c.ownerOf(view), "definition": orNull(view.definition)})
	}
	return records
}

func (c *Catalog) statistics() (records []record) {
	for _, table := range c.ofKind(kindTable) {
		if rows, _ := table.size(); table.stored != nil {
			records = append(records, record{"relid": table.oid, "schemaname": table.name.Namespace, "relname": table.name.Table, "n_live_tup": choose[any](rows < 0, nil, rows)})
		}
	}
	return records
}
