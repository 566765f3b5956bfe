package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"serac/internal/row"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/quote"
)

// firstUserOID is where the OIDs start that are not the same in every database.
const firstUserOID = 10000

// Type is what the catalogs say of a type.
type Type struct {
	Name string
	// Base and BaseModifier are set for a domain, and Element for an array.
	Base         uint32
	BaseModifier int32
	Element      uint32
	Delimiter    string
	Enum         bool
	// Parts are the types that the values are made of.
	Parts []uint32
	// Labels are an enum's, by their text. Fields spells the numbers and types of a composite's fields.
	Labels map[string]EnumLabel
	Fields string
	// Order has an enum's labels as they sort.
	Order row.Labels
	// Version is the newest xmin among the catalog rows of the labels or fields.
	Version uint32
}

// EnumLabel is a row of pg_enum, with its xmin as the Version. It is part of a stored fingerprint.
type EnumLabel struct {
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
	'labels', (SELECT json_object_agg(enumlabel, json_build_object('oid', e.oid::int8, 'version', e.xmin::text::int8))
		FROM pg_enum e WHERE enumtypid = t.oid),
	'fields', (SELECT string_agg(attnum || ':' || atttypid, ' ' ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0),
	'version', (SELECT x::text::int8 FROM (SELECT xmin FROM pg_enum WHERE enumtypid = t.oid
		UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0) written (x)
		ORDER BY age(x) LIMIT 1)))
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
	SELECT c.oid, nspname, collname, collisdeterministic, j->>'collprovider',
		coalesce(j->>'colllocale', j->>'colliculocale'),
		j->>'collcollate', j->>'collctype', j->>'collicurules'
	FROM pg_collation c JOIN pg_namespace n ON n.oid = collnamespace, to_jsonb(c) j
	WHERE c.oid = ANY (%[1]s) AND c.oid <> %[2]d
	UNION ALL
	SELECT %[2]d, NULL, NULL, true, j->>'datlocprovider', coalesce(j->>'datlocale', j->>'daticulocale'),
		j->>'datcollate', j->>'datctype', j->>'daticurules'
	FROM pg_database d, to_jsonb(d) j WHERE datname = current_database()
) collations (oid, schema, name, deterministic, provider, locale, lc_collate, lc_ctype, rules)`

// Types has the types and collations that some tables use.
type Types struct {
	ByOID map[uint32]Type
	// Encoding is that of the database.
	Encoding   *convert.Encoding
	collations map[uint32]row.Collation
}

func readTypes(ctx context.Context, conn *client.Conn, relations []Relation) (c Types, err error) {
	c.Encoding = conn.Encoding
	types := map[uint32]bool{}
	collations := map[uint32]bool{}
	for _, r := range relations {
		for _, a := range r.Attributes {
			types[a.Type] = true
			collations[a.Collation] = true
		}
	}
	query := fmt.Sprintf(typesQuery, quote.OIDs(slices.Sorted(maps.Keys(types))))
	if err := conn.Query(ctx, &c.ByOID, query); err != nil {
		return c, err
	}
	query = fmt.Sprintf(collationsQuery, quote.OIDs(slices.Sorted(maps.Keys(collations))), defaultCollationOID)
	err = conn.Query(ctx, &c.collations, query)
	return c, err
}

// Describe describes a column for Serac's clients and queries.
func (c Types) Describe(a Attribute) row.PostgresType {
	described := row.PostgresType{Name: a.TypeName, DefaultCollation: c.collations[defaultCollationOID]}
	described.OID, described.Modifier = c.beneathDomains(a.Type, a.Modifier)
	if described.OID >= firstUserOID {
		described.OID = 0
		described.Modifier = -1
	}
	if base := c.Resolve(a).OID; base >= firstUserOID {
		described.Base = c.ByOID[base].Name
		described.Labels = c.ByOID[base].Order
	}
	if a.Collation != defaultCollationOID {
		described.Collation = c.collations[a.Collation]
	}
	return described
}

func (c Types) beneathDomains(oid uint32, modifier int32) (uint32, int32) {
	for c.ByOID[oid].Base != 0 {
		modifier = c.ByOID[oid].BaseModifier
		oid = c.ByOID[oid].Base
	}
	return oid, modifier
}

// Resolve returns the type by which a column's values are converted.
func (c Types) Resolve(a Attribute) (t convert.Type) {
	t.OID, t.Modifier = c.beneathDomains(a.Type, a.Modifier)
	if element := c.ByOID[t.OID].Element; element != 0 && a.Dimensions <= 1 {
		t.List = true
		t.Delimiter = c.ByOID[element].Delimiter
		t.OID, t.Modifier = c.beneathDomains(element, t.Modifier)
	}
	t.Enum = c.ByOID[t.OID].Enum
	return t
}
