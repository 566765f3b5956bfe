package mysql

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
)

// fingerprint is a table as its replica knows it. It is stored in catalog.db.
type fingerprint struct {
	definition
	// ID is made up, since the server shows a reader none, and so are those of the columns.
	ID        string `json:"id"`
	ColumnIDs []int  `json:"column_ids"`
	LastID    int    `json:"last_id"`
	// Described is where a command saw the table, which may be after the subscription's position.
	Described described `json:"described,omitzero"`
	// Former is the name that its replica had before the last rename.
	Former former `json:"former,omitzero"`
	// Cascades is set if it has a foreign key that changes its rows, on a server that logs those.
	Cascades bool `json:"cascades,omitempty"`
	// Departed is set if it was renamed to something that is not published.
	Departed bool `json:"departed,omitempty"`
}

type described struct {
	Server string       `json:"server"`
	Place  binlog.Place `json:"place"`
	// Stamp tells the place from that in a later log of the same server.
	Stamp uint32 `json:"stamp,omitempty"`
}

// newFingerprint gives the same id for the same seed, so that a copy outlasts a session.
func newFingerprint(d *definition, seed string) *fingerprint {
	f := &fingerprint{definition: *d, ID: uuid.NewSHA1(uuid.Nil, []byte(quoteTable(d.Name)+seed)).String(), LastID: len(d.Columns)}
	for i := range d.Columns {
		f.ColumnIDs = append(f.ColumnIDs, i+1)
	}
	return f
}

// column returns nil if the table has none with the id.
func (f *fingerprint) column(id int) *column {
	if i := slices.Index(f.ColumnIDs, id); i >= 0 {
		return &f.Columns[i]
	}
	return nil
}

func (f *fingerprint) keyIDs() (ids []int) {
	for _, i := range f.Key {
		ids = append(ids, f.ColumnIDs[i])
	}
	return slices.Sorted(slices.Values(ids))
}

// describe puts the columns that only an earlier fingerprint has after the table's own, unless that is nil.
func (f *fingerprint) describe(earlier *fingerprint) (table source.Table, err error) {
	table = source.Table{ID: f.ID, Schema: f.Name.Database, Name: f.Name.Table, Identity: source.Identity{Whole: f.Key == nil}}
	add := func(c column, id int) {
		for slices.ContainsFunc(table.Columns, func(other row.Column) bool { return other.Name == c.Name }) {
			c.Name = fmt.Sprintf("%s__%d", c.Name, id)
		}
		table.Columns, table.ColumnIDs = append(table.Columns, row.Column{Name: c.Name, Type: c.Type.Stored(), Postgres: c.Type.Shown()}), append(table.ColumnIDs, id)
	}
	for i, c := range f.Columns {
		if c.Virtual {
			continue
		}
		if table.Whole || slices.Contains(f.Key, i) {
			table.Key = append(table.Key, len(table.Columns))
			table.Loose = table.Loose || !table.Whole && c.Type.MayCoincide()
			table.Ambiguous = table.Ambiguous || table.Loose || !table.Whole && !c.Type.Stored().CanIdentify()
		}
		add(c, f.ColumnIDs[i])
	}
	for _, i := range table.Key {
		table.Columns[i].Identifier = !table.Whole && !table.Ambiguous
	}
	for i := 0; earlier != nil && i < len(earlier.Columns); i++ {
		if id := earlier.ColumnIDs[i]; f.column(id) == nil && !earlier.Columns[i].Virtual {
			add(earlier.Columns[i], id)
			table.Retired++
		}
	}
	table.Fingerprint, err = json.Marshal(f)
	return table, err
}
