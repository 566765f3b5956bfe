package postgres

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/convert"
)

// firstUserOID is where the OIDs start that are not the same in every database.
const firstUserOID = 10000

// fingerprint records a table as far as its replica depends on it. Postgres streams nothing for a new
// column's default, a rewrite, a renamed enum label or a spell outside the publication; comparing
// fingerprints shows them. It is stored in catalog.db.
type fingerprint struct {
	OID    uint32 `json:"oid"`
	Schema string `json:"schema"`
	Name   string `json:"name"`
	storage
	// Version is the xmin of its row in pg_class.
	Version uint32 `json:"version"`
	// Columns are the published ones, which the Identity indexes.
	Columns []column `json:"columns"`
	// Slots is the highest number that a column has had, or 0 if a list keeps new ones out.
	Slots int `json:"slots,omitempty"`
	source.Identity
	// Constraint changes when the key is dropped and added again, and rows may have shared it in between.
	Constraint uint32 `json:"constraint,omitempty"`
	// Enums and Composites are the types that its values are made of.
	Enums       map[uint32]map[string]enumLabel `json:"enums,omitempty"`
	Composites  map[uint32]string               `json:"composites,omitempty"`
	Places      places                          `json:"places"`
	Partitioned bool                            `json:"partitioned,omitempty"`
	Partitions  map[uint32]partition            `json:"partitions,omitempty"`
}

type column struct {
	Number   int              `json:"number"`
	Name     string           `json:"name"`
	Type     uint32           `json:"type"`
	Modifier int32            `json:"modifier"`
	Resolved convert.Type     `json:"resolved"`
	Shown    row.PostgresType `json:"shown"`
	Filled   bool             `json:"filled,omitempty"`
	// Version is the xmin of the column's row in pg_attribute.
	Version uint32 `json:"version"`
	// Spelled is the last transaction that changed how its type prints, or 0.
	Spelled uint32 `json:"-"`
}

func (c column) stored() row.Type { return convert.New(c.Resolved, nil).Type }

func newFingerprint(r relation, types typeCatalog) *fingerprint {
	f := &fingerprint{
		OID: r.OID, Schema: r.Schema, Name: r.Name, storage: r.storage, Version: r.Version, Slots: r.Slots, Constraint: r.Constraint,
		Enums: map[uint32]map[string]enumLabel{}, Composites: map[uint32]string{},
		Places: r.Places, Partitioned: r.Partitioned, Partitions: r.Partitions,
	}
	if r.Places.any(func(p place) bool { return len(p.Columns) > 0 }) {
		f.Slots = 0
	}
	for _, a := range r.published() {
		f.Columns = append(f.Columns, column{a.Number, a.Name, a.Type, a.Modifier, types.resolve(a), types.show(a), r.isFilled(a), a.Version, types.addSpelling(f, a.Type)})
	}
	f.Identity = f.identityOf(r)
	return f
}

// identityOf prefers a key to the whole row. Under a root it is the leaves that decide what a change carries.
func (f *fingerprint) identityOf(r relation) source.Identity {
	key, full, unique := slices.Sorted(slices.Values(r.Key)), r.FullIdentity, true
	if r.Deferrable {
		key, full = nil, true
	}
	if leafKeys, leafFull := r.leafKeys(); len(leafKeys) == 1 {
		key, unique = leafKeys[0], slices.Equal(key, leafKeys[0])
	} else {
		full = len(leafKeys) == 0 && (full || leafFull)
	}
	var indexes []int
	for _, number := range key {
		indexes = append(indexes, f.index(number))
	}
	switch {
	case indexes != nil && !slices.Contains(indexes, -1):
		identity := f.keyOf(indexes)
		identity.Ambiguous, identity.Loose = identity.Ambiguous || !unique, !unique
		return identity
	case full && indexes == nil:
		return f.wholeRow()
	default:
		return source.Identity{} // a part of a key identifies nothing
	}
}

// keyOf marks a key as ambiguous if two of its values may be adjusted to one.
func (f *fingerprint) keyOf(indexes []int) source.Identity {
	return source.Identity{Key: indexes, Ambiguous: slices.ContainsFunc(indexes, func(i int) bool { return !f.Columns[i].stored().CanIdentify() })}
}

func (f *fingerprint) wholeRow() source.Identity {
	identity := source.Identity{Whole: true}
	for i := range f.Columns {
		identity.Key = append(identity.Key, i)
	}
	return identity
}

// index returns -1 if no published column has the number.
func (f *fingerprint) index(number int) int {
	if i, found := slices.BinarySearchFunc(f.Columns, number, func(c column, number int) int { return cmp.Compare(c.Number, number) }); found {
		return i
	}
	return -1
}

// added returns the columns that only another fingerprint has.
func (f *fingerprint) added(other *fingerprint) []column {
	return slices.DeleteFunc(slices.Clone(other.Columns), func(c column) bool { return f.index(c.Number) >= 0 })
}

func (f *fingerprint) id() string { return fmt.Sprint(f.OID) }

func (f *fingerprint) label() string { return f.Schema + "." + f.Name }

// describe puts the retired columns after the table's own.
func (f *fingerprint) describe(retired []column) (_ source.Table, err error) {
	table := source.Table{ID: f.id(), Schema: f.Schema, Name: f.Name, Identity: f.Identity, Retired: len(retired), Partial: f.Places.isPartial()}
	for i, c := range slices.Concat(f.Columns, retired) {
		for slices.ContainsFunc(table.Columns, func(other row.Column) bool { return other.Name == c.Name }) {
			c.Name = fmt.Sprintf("%s__%d", c.Name, c.Number)
		}
		identifier := slices.Contains(f.Key, i) && !f.Whole && !f.Ambiguous
		table.Columns = append(table.Columns, row.Column{Name: c.Name, Type: c.stored(), Postgres: c.Shown, Identifier: identifier})
		table.ColumnIDs = append(table.ColumnIDs, c.Number)
	}
	table.Fingerprint, err = json.Marshal(f)
	return table, err
}

func fingerprintsOf(tables []source.Table) (fingerprints []*fingerprint, err error) {
	for _, table := range tables {
		f := &fingerprint{}
		if err := json.Unmarshal(table.Fingerprint, f); err != nil {
			return nil, err
		}
		if table.ID == "" {
			f.OID = 0
		}
		fingerprints = append(fingerprints, f)
	}
	return fingerprints, nil
}

func oidsOf(tables []*fingerprint) (oids []uint32) {
	for _, table := range tables {
		oids = append(oids, table.OID)
	}
	return oids
}
