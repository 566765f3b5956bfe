package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"serac/internal/row"
	"serac/replication/source/postgres/internal/convert"
)

// typeInfo is what the catalogs say of a type.
type typeInfo struct {
	Name string
	// Base and BaseModifier are set for a domain, and Element for an array.
	Base         uint32
	BaseModifier int32
	Element      uint32
	Delimiter    string
	Enum         bool
	// Parts are the types that the values are made of.
	Parts []uint32
	// Labels are an enum's, by their text, and Fields spells those of a composite.
	Labels map[string]enumLabel
	Fields string
	// Order has an enum's labels as they sort.
	Order row.Labels
	// Version is the newest xmin among the rows that have those.
	Version uint32
}

type enumLabel struct {
	OID     uint32 `json:"oid"`
	Version uint32 `json:"version"`
}

const typesQuery = `
WITH RECURSIVE used (type, whole) AS (
	SELECT unnest(%s), 0::oid
	UNION
	SELECT part, type FROM used JOIN pg_type t ON t.oid = type, LATERAL (
		VALUES (typbasetype), (typelem)
		UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
		UNION ALL SELECT rngsubtype FROM pg_range WHERE type IN (rngtypid, rngmultitypid)) parts (part)
	WHERE part <> 0
)
SELECT json_object_agg(t.oid, json_build_object(
	'name', format_type(t.oid, NULL),
	'order', (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
	'base', typbasetype::int8, 'baseModifier', typtypmod, 'delimiter', typdelim, 'enum', typtype = 'e',
	'element', CASE WHEN typinput = 'array_in'::regproc THEN typelem::int8 END, 'parts', parts,
	'labels', (SELECT json_object_agg(enumlabel, json_build_object('oid', e.oid::int8, 'version', e.xmin::text::int8)) FROM pg_enum e WHERE enumtypid = t.oid),
	'fields', (SELECT string_agg(attnum || ':' || atttypid, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0),
	'version', (SELECT x::text::int8 FROM (SELECT xmin FROM pg_enum WHERE enumtypid = t.oid
		UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0) written (x) ORDER BY age(x) LIMIT 1)))
FROM pg_type t LEFT JOIN (SELECT whole, json_agg(type::int8) AS parts FROM used GROUP BY whole) p ON whole = t.oid
WHERE t.oid IN (SELECT type FROM used)`

// defaultCollationOID stands for the database's collation.
const defaultCollationOID = 100

// collationsQuery reads the rows as JSON, since each release from 14 to 17 has other columns for the locale.
const collationsQuery = `
SELECT json_object_agg(oid, json_build_object(
	'schema', schema, 'name', name, 'rules', rules, 'nondeterministic', NOT deterministic,
	'provider', CASE provider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
	'locale', coalesce(locale, lc_collate), 'ctype', CASE WHEN locale IS NULL THEN nullif(lc_ctype, lc_collate) END))
FROM (
	SELECT c.oid, nspname, collname, collisdeterministic, j->>'collprovider', coalesce(j->>'colllocale', j->>'colliculocale'),
		j->>'collcollate', j->>'collctype', j->>'collicurules'
	FROM pg_collation c JOIN pg_namespace n ON n.oid = collnamespace, to_jsonb(c) j WHERE c.oid = ANY (%[1]s) AND c.oid <> %[2]d
	UNION ALL
	SELECT %[2]d, NULL, NULL, true, j->>'datlocprovider', coalesce(j->>'datlocale', j->>'daticulocale'),
		j->>'datcollate', j->>'datctype', j->>'daticurules'
	FROM pg_database d, to_jsonb(d) j WHERE datname = current_database()
) collations (oid, schema, name, deterministic, provider, locale, lc_collate, lc_ctype, rules)`

// typeCatalog has the types and collations that some tables use.
type typeCatalog struct {
	types      map[uint32]typeInfo
	collations map[uint32]row.Collation
}

func readTypes(ctx context.Context, conn *connection, relations []relation) (c typeCatalog, err error) {
	types, collations := map[uint32]bool{}, map[uint32]bool{}
	for _, r := range relations {
		for _, a := range r.Attributes {
			types[a.Type] = true
			collations[a.Collation] = true
		}
	}
	query := fmt.Sprintf(typesQuery, oidArray(slices.Sorted(maps.Keys(types))))
	if err := conn.query(ctx, &c.types, query); err != nil {
		return c, err
	}
	query = fmt.Sprintf(collationsQuery, oidArray(slices.Sorted(maps.Keys(collations))), defaultCollationOID)
	err = conn.query(ctx, &c.collations, query)
	return c, err
}

// show describes a column for Serac's clients and queries.
func (c typeCatalog) show(a attribute) row.PostgresType {
	shown := row.PostgresType{Name: a.TypeName, DefaultCollation: c.collations[defaultCollationOID]}
	shown.OID, shown.Modifier = c.beneathDomains(a.Type, a.Modifier)
	if shown.OID >= firstUserOID {
		shown.OID, shown.Modifier = 0, -1
	}
	if base := c.resolve(a).OID; base >= firstUserOID {
		shown.Base = c.types[base].Name
		shown.Labels = c.types[base].Order
	}
	if a.Collation != defaultCollationOID {
		shown.Collation = c.collations[a.Collation]
	}
	return shown
}

func (c typeCatalog) beneathDomains(oid uint32, modifier int32) (uint32, int32) {
	for c.types[oid].Base != 0 {
		oid, modifier = c.types[oid].Base, c.types[oid].BaseModifier
	}
	return oid, modifier
}

func (c typeCatalog) resolve(a attribute) (t convert.Type) {
	t.OID, t.Modifier = c.beneathDomains(a.Type, a.Modifier)
	if element := c.types[t.OID].Element; element != 0 && a.Dimensions <= 1 {
		t.List, t.Delimiter = true, c.types[element].Delimiter
		t.OID, t.Modifier = c.beneathDomains(element, t.Modifier)
	}
	t.Enum = c.types[t.OID].Enum
	return t
}

// addSpelling records all that decides how the values of a type print, and returns when that last changed, or 0.
func (c typeCatalog) addSpelling(to *fingerprint, oid uint32) (version uint32) {
	t := c.types[oid]
	if t.Enum {
		to.Enums[oid] = t.Labels
	} else if t.Fields != "" {
		to.Composites[oid] = t.Fields
	}
	version = t.Version
	for _, part := range t.Parts {
		if other := c.addSpelling(to, part); other != 0 && (version == 0 || precedes(version, other)) {
			version = other
		}
	}
	return version
}
