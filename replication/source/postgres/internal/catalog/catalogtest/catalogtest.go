// Package catalogtest makes what package catalog would read from a server, for the tests of the packages above it.
package catalogtest

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/replication/source/postgres/internal/catalog"
)

// OID is that of every Table.
const OID = 20000

// Table returns public.t, fully published, with the integer primary key id and some text columns.
func Table(columns ...string) catalog.Relation {
	r := catalog.Relation{
		OID:           OID,
		Schema:        "public",
		Name:          "t",
		Logged:        true,
		HasPrimaryKey: true,
		Storage:       catalog.Storage{File: OID, Toast: OID + 1},
		Version:       100,
		SchemaUsable:  true,
		Key:           []int{1},
		Routes:        catalog.Routes{{Publication: "pub", Through: "table 1", Entry: 1, Actions: "iudt"}},
	}
	for _, name := range append([]string{"id"}, columns...) {
		AddColumn(&r, name, r.Version)
	}
	r.Attributes[0].Type = pgtype.Int4OID
	return r
}

// AddColumn adds a text column, as a transaction would.
func AddColumn(r *catalog.Relation, name string, xid uint32) {
	r.LastNumber++
	r.Attributes = append(r.Attributes, catalog.Attribute{
		Number: r.LastNumber, Name: name, Type: pgtype.TextOID, Modifier: -1, Readable: true, Version: xid,
	})
}

// DropColumn drops a column.
func DropColumn(r *catalog.Relation, name string) {
	r.Attributes = slices.DeleteFunc(r.Attributes, func(a catalog.Attribute) bool { return a.Name == name })
}
