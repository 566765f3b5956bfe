package system

import (
	"cmp"
	"slices"

	"serac/internal/row"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
)

// collation is a row of pg_collation.
type collation struct {
	oid int64
	row.Collation
}

var builtInCollations = []collation{
	{100, row.Collation{Schema: catalogSchema, Name: "default"}},
	{811, row.Collation{Schema: catalogSchema, Name: "pg_c_utf8", Provider: row.Builtin, Locale: "C.UTF-8"}},
	{950, row.Collation{Schema: catalogSchema, Name: "C", Provider: row.Libc, Locale: "C"}},
	{951, row.Collation{Schema: catalogSchema, Name: "POSIX", Provider: row.Libc, Locale: "POSIX"}},
	{962, row.Collation{Schema: catalogSchema, Name: "ucs_basic", Provider: row.Builtin, Locale: "C"}},
}

// collationOf returns the collation that queries use for a column, or nil if its type's is as good. That is ICU's for
// one of libc's, and has a name even if it is the default of the source's database.
func (o *objects) collationOf(column row.PostgresType) *collation {
	shown := cmp.Or(column.Collation, column.DefaultCollation)
	switch locale := query.ICULocale(shown); {
	case locale != "" && (shown.Name == "" || shown.Provider == row.Libc):
		shown.Schema = catalogSchema
		shown.Name = locale + "-x-icu"
		shown.Provider = row.ICU
		shown.Locale = locale
		shown.Ctype = ""
	case shown.Name == "":
		return nil
	case o.schemas[shown.Schema] == 0:
		shown.Schema = relations.DefaultSchema
	}
	i := slices.IndexFunc(o.collations, func(c collation) bool {
		return c.Schema == shown.Schema && c.Name == shown.Name
	})
	if i >= 0 {
		return new(o.collations[i])
	}
	added := collation{o.assign("collation", shown.Schema, shown.Name), shown}
	o.collations = append(o.collations, added)
	return &added
}

func (a attribute) collationOID() int64 {
	if a.collation != nil {
		return a.collation.oid
	}
	return a.dataType.collation
}
