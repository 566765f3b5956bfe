// Package fingerprint records a table as far as its replica depends on it, and compares two such records.
//
// Postgres streams nothing for a new column's default, a rewrite, a renamed enum label, or a time that a table spent
// outside the publication. All of those leave traces in the catalogs, so comparing fingerprints shows them. The
// package asks no server.
package fingerprint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/wal"
)

// Table is a table's fingerprint. It is stored in catalog.db as JSON, whose tags must not change.
type Table struct {
	OID    uint32 `json:"oid"`
	Schema string `json:"schema"`
	Name   string `json:"name"`
	catalog.Storage
	// Version is the xmin of its row in pg_class.
	Version uint32 `json:"version"`
	// Columns are the published ones, which the Identity indexes.
	Columns []Column `json:"columns"`
	// LastNumber is the highest number that a column has had, or 0 if a column list keeps new ones out.
	LastNumber int `json:"slots,omitempty"`
	source.Identity
	// Constraint changes when the key is dropped and added again, and rows may have shared it in between.
	Constraint uint32 `json:"constraint,omitempty"`
	// Enums and Composites are the types that its values are made of.
	Enums       map[uint32]map[string]catalog.EnumLabel `json:"enums,omitempty"`
	Composites  map[uint32]string                       `json:"composites,omitempty"`
	Routes      catalog.Routes                          `json:"places"`
	Partitioned bool                                    `json:"partitioned,omitempty"`
	Partitions  map[uint32]catalog.Partition            `json:"partitions,omitempty"`
	// Detaching are the partitions between the two steps of a DETACH CONCURRENTLY. Queries on the root no longer read
	// them, but older transactions may still write to them through it.
	Detaching map[uint32]catalog.Partition `json:"detaching,omitempty"`
	// Suspicion is one that the stream has raised. It is stored here until the next review reports it.
	Suspicion string `json:"suspicion,omitempty"`
	// OpenWriters are transactions that may have written to the table before it was published, and that its copy did
	// not wait for. PrecedesSlot is set by a subscription's start, which has waited for all such.
	OpenWriters  []uint32 `json:"open_writers,omitempty"`
	PrecedesSlot bool     `json:"precedes_slot,omitempty"`

	// The rest is only known of a table that has just been read.
	freshToast bool
	places     map[uint32]catalog.Place
	// hasUnicode is set if the database's encoding is UTF-8.
	hasUnicode bool
}

// Column is a published column.
type Column struct {
	Number   int    `json:"number"`
	Name     string `json:"name"`
	Type     uint32 `json:"type"`
	Modifier int32  `json:"modifier"`
	// Resolved says how its values are converted, and Postgres how Serac describes it to clients.
	Resolved convert.Type     `json:"resolved"`
	Postgres row.PostgresType `json:"shown"`
	// HasMissing is set if the rows that are older than the column show a default.
	HasMissing bool `json:"filled,omitempty"`
	// Version is the xmin of the column's row in pg_attribute.
	Version uint32 `json:"version"`
	// TypeVersion is the last transaction that changed how its type prints, or 0.
	TypeVersion uint32 `json:"-"`

	// The rest is only known of a table that has just been read.
	hasDefault bool
	// enums are all that its values are made of.
	enums []uint32
	// missing has the cell that older rows show in a new column, by the table or leaf. It is nil for a value that
	// cannot be stored as it is.
	missing map[uint32]row.Cell
}

// Stored returns the type of the column's cells.
func (c Column) Stored() row.Type { return convert.New(c.Resolved, nil).Type }

// NeedsText reports whether Serac cannot read the column's values in binary.
func (c Column) NeedsText() bool { return convert.New(c.Resolved, nil).Binary == nil }

// New returns the fingerprint of a table.
func New(r catalog.Relation, types catalog.Types) *Table {
	t := &Table{
		OID:         r.OID,
		Schema:      r.Schema,
		Name:        r.Name,
		Storage:     r.Storage,
		Version:     r.Version,
		Constraint:  r.Constraint,
		Enums:       map[uint32]map[string]catalog.EnumLabel{},
		Composites:  map[uint32]string{},
		Routes:      r.Routes,
		Partitioned: r.Partitioned,
		freshToast:  r.FreshToast,
		places:      r.Places,
		hasUnicode:  types.Encoding == nil,
	}
	if !r.Routes.HasColumnList() {
		t.LastNumber = r.LastNumber
	}
	for _, a := range r.PublishedAttributes() {
		c := Column{
			Number:     a.Number,
			Name:       a.Name,
			Type:       a.Type,
			Modifier:   a.Modifier,
			Resolved:   types.Resolve(a),
			Postgres:   types.Describe(a),
			HasMissing: r.HasMissing(a),
			Version:    a.Version,
			hasDefault: a.HasDefault,
		}
		t.addType(&c, types, a.Type)
		c.missing = c.convertMissing(r.Missing[a.Name], types.Encoding)
		t.Columns = append(t.Columns, c)
	}
	t.addPartitions(r)
	t.Identity = t.identityOf(r)
	return t
}

// addType records all that decides how the values of a type print, which is that of a column or a part of it.
func (t *Table) addType(c *Column, types catalog.Types, oid uint32) {
	added := types.ByOID[oid]
	if added.Enum {
		t.Enums[oid] = added.Labels
		c.enums = append(c.enums, oid)
	} else if added.Fields != "" {
		t.Composites[oid] = added.Fields
	}
	if added.Version != 0 && (c.TypeVersion == 0 || wal.Precedes(c.TypeVersion, added.Version)) {
		c.TypeVersion = added.Version
	}
	for _, part := range added.Parts {
		t.addType(c, types, part)
	}
}

// Named finds a column by its name. It returns -1 if no published column has that.
func (t *Table) Named(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

// Index finds a column by its number. It returns -1 if no published column has that.
func (t *Table) Index(number int) int {
	i, found := slices.BinarySearchFunc(t.Columns, number, func(c Column, number int) int {
		return cmp.Compare(c.Number, number)
	})
	if !found {
		return -1
	}
	return i
}

// ColumnsNotIn returns the columns that another fingerprint of the table lacks.
func (t *Table) ColumnsNotIn(other *Table) []Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c Column) bool { return other.Index(c.Number) >= 0 })
}

// ID is that of the source.Table.
func (t *Table) ID() string { return fmt.Sprint(t.OID) }

// Label is the table's name for messages.
func (t *Table) Label() string { return t.Schema + "." + t.Name }

// Describe returns the table for replication, with the retired columns after its own.
func (t *Table) Describe(retired []Column) (source.Table, error) {
	encoded, err := json.Marshal(t)
	table := source.Table{
		ID:          t.ID(),
		Schema:      t.Schema,
		Name:        t.Name,
		Identity:    t.Identity,
		Retired:     len(retired),
		Partial:     t.Routes.ArePartial(),
		Fingerprint: encoded,
	}
	for i, c := range slices.Concat(t.Columns, retired) {
		// A new column may have taken the name of a retired one.
		for slices.ContainsFunc(table.Columns, func(other row.Column) bool { return other.Name == c.Name }) {
			c.Name = fmt.Sprintf("%s__%d", c.Name, c.Number)
		}
		table.Columns = append(table.Columns, row.Column{
			Name:       c.Name,
			Type:       c.Stored(),
			Postgres:   c.Postgres,
			Identifier: slices.Contains(t.Key, i) && !t.Whole && !t.Ambiguous,
		})
		table.ColumnIDs = append(table.ColumnIDs, c.Number)
	}
	return table, err
}

// Decode reads the fingerprints that Describe has stored. That of a table without an ID gets the OID 0.
func Decode(tables []source.Table) ([]*Table, error) {
	var decoded []*Table
	for _, table := range tables {
		t := &Table{}
		if err := json.Unmarshal(table.Fingerprint, t); err != nil {
			return nil, err
		}
		if table.ID == "" {
			t.OID = 0
		}
		decoded = append(decoded, t)
	}
	return decoded, nil
}

// OIDs lists those of some tables.
func OIDs(tables []*Table) []uint32 {
	var oids []uint32
	for _, table := range tables {
		oids = append(oids, table.OID)
	}
	return oids
}
