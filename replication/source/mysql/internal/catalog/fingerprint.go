package catalog

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
)

// Fingerprint is a table as its replica knows it. It is stored as JSON in source.Table.Fingerprint.
type Fingerprint struct {
	Definition
	// The server shows a reader no id of a table or a column, so Serac makes them up. LastID is the highest that any
	// column has had.
	ID        string `json:"id"`
	ColumnIDs []int  `json:"column_ids"`
	LastID    int    `json:"last_id"`
	// Described is where the log ended when a command read the definition, or a review found the table rewritten.
	// That may be after the subscription's position, and the statements in between are then already part of it.
	Described LogPoint `json:"described,omitzero"`
	// Former is the name that the replica had before the last rename.
	Former FormerName `json:"former,omitzero"`
	// Cascades is set if a foreign key changes the table's rows, on a server that logs those changes.
	Cascades bool `json:"cascades,omitempty"`
	// Departed is set if the table was renamed to something that is not published.
	Departed bool `json:"departed,omitempty"`
	// Server and Started are those of the publisher.Server on which the table was last seen.
	Server  string `json:"server,omitempty"`
	Started int64  `json:"started,omitempty"`
	// Adjusted is set if the replica has at any time been allowed to adjust values.
	Adjusted bool `json:"adjusted,omitempty"`
}

// LogPoint is a point in the log of a certain server.
type LogPoint struct {
	Server string             `json:"server"`
	At     binlog.Coordinates `json:"place"`
	// FileCreated tells the point from the same coordinates after a reset of the log.
	FileCreated uint32 `json:"stamp,omitempty"`
}

// FormerName is a folded name, and when the table gave it up, in Unix seconds of the server's clock.
type FormerName struct {
	Name    statement.Name `json:"name"`
	Vacated int64          `json:"vacated"`
}

// NewFingerprint gives the same id for the same name and seed, so that a running copy outlasts a new review.
func NewFingerprint(d *Definition, seed string) *Fingerprint {
	id := uuid.NewSHA1(uuid.Nil, []byte(QuoteTable(d.Name)+seed))
	f := &Fingerprint{Definition: *d, ID: id.String(), LastID: len(d.Columns)}
	for i := range d.Columns {
		f.ColumnIDs = append(f.ColumnIDs, i+1)
	}
	return f
}

// Stamp records under which server, settings and foreign keys the table is seen.
func (f *Fingerprint) Stamp(server *publisher.Server, config source.Config, probe Probe) {
	f.Server = server.ID
	f.Started = server.Started
	f.Adjusted = f.Adjusted || config.Adjust
	f.Cascades = probe.HasLoggedCascades(server)
}

// IsOfOtherRun reports whether the table was last seen on another server, or before this one's restart.
func (f *Fingerprint) IsOfOtherRun(server *publisher.Server) bool {
	return f.Server != "" && (f.Server != server.ID || f.Started != server.Started)
}

// Succeed gives the columns the ids of those with their names in a table whose replica this one takes over.
func (f *Fingerprint) Succeed(earlier *Fingerprint) {
	f.LastID = earlier.LastID
	f.Adjusted = earlier.Adjusted
	for i, c := range f.Columns {
		same := slices.IndexFunc(earlier.Columns, func(other Column) bool { return other.Name == c.Name })
		if same >= 0 {
			f.ColumnIDs[i] = earlier.ColumnIDs[same]
		} else {
			f.LastID++
			f.ColumnIDs[i] = f.LastID
		}
	}
}

// Column returns nil if the table has none with the id.
func (f *Fingerprint) Column(id int) *Column {
	if i := slices.Index(f.ColumnIDs, id); i >= 0 {
		return &f.Columns[i]
	}
	return nil
}

// KeyIDs returns the ids of the key's columns, sorted.
func (f *Fingerprint) KeyIDs() (ids []int) {
	for _, i := range f.Key {
		ids = append(ids, f.ColumnIDs[i])
	}
	return slices.Sorted(slices.Values(ids))
}

// Describe returns the table as the rest of Serac sees it. If an earlier fingerprint is given, the columns that have
// been dropped since then come last, as retired ones. So does the former self of a column whose type cannot be
// promoted to its new one, as a twin with the same id.
func (f *Fingerprint) Describe(earlier *Fingerprint) (table source.Table, err error) {
	table = source.Table{ID: f.ID, Schema: f.Name.Database, Name: f.Name.Table}
	table.Whole = f.Key == nil
	add := func(c Column, id int) {
		for slices.ContainsFunc(table.Columns, func(other row.Column) bool { return other.Name == c.Name }) {
			c.Name = fmt.Sprintf("%s__%d", c.Name, id)
		}
		table.Columns = append(table.Columns, row.Column{Name: c.Name, Type: c.Type.Stored(), Postgres: c.Type.Shown()})
		table.ColumnIDs = append(table.ColumnIDs, id)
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
	if earlier != nil {
		for i, c := range earlier.Columns {
			if id := earlier.ColumnIDs[i]; !c.Virtual && !f.Column(id).continues(c) {
				add(c, id)
				table.Retired++
			}
		}
	}
	table.Fingerprint, err = json.Marshal(f)
	return table, err
}

// continues reports whether a column, which may be nil, can keep the field of an earlier one.
func (c *Column) continues(earlier Column) bool {
	was := earlier.Type.Stored()
	return c != nil && !c.Virtual && (was == c.Type.Stored() || was.PromotesTo(c.Type.Stored()))
}
