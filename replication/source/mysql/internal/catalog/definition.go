// Package catalog reads the definitions of the published tables from information_schema, and has the fingerprint
// under which a definition is stored. The catalog only shows the present: it cannot be read as of a position.
package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/statement"
)

// Definition is a table as information_schema has it.
type Definition struct {
	Name statement.Name `json:"name"`
	// Engine is the storage engine of a base table, and the TABLE_TYPE of any other.
	Engine  string   `json:"engine"`
	Columns []Column `json:"columns"`
	// KeyName is the primary key, or else a unique key without NULLs. Key has its columns, as indexes into Columns.
	KeyName string `json:"key_name,omitempty"`
	Key     []int  `json:"key,omitempty"`

	// Only a Survey has these two, and Equals passes over them. Created is the time at which the table was, which many
	// kinds of ALTER renew.
	Created      string       `json:"created,omitempty"`
	Partitioning Partitioning `json:"partitioning,omitzero"`
}

// Column is a column of a Definition.
type Column struct {
	Name          string       `json:"name"`
	Type          convert.Type `json:"type"`
	Nullable      bool         `json:"nullable,omitempty"`
	AutoIncrement bool         `json:"auto_increment,omitempty"`
	// Generated is the expression of a generated column. One that is Virtual is not replicated.
	Generated string `json:"generated,omitempty"`
	Virtual   bool   `json:"virtual,omitempty"`
}

// Equals reports whether two definitions have the same name, engine, columns and key. Either may be nil, which stands
// for a table that does not exist.
func (d *Definition) Equals(other *Definition) bool {
	if d == nil || other == nil {
		return d == other
	}
	return d.Name == other.Name && d.Engine == other.Engine && slices.Equal(d.Columns, other.Columns) &&
		d.KeyName == other.KeyName && slices.Equal(d.Key, other.Key)
}

// index returns -1 if no column has the name, whose case does not count.
func (d *Definition) index(name string) int {
	return slices.IndexFunc(d.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// QuoteTable returns a table's name as SQL.
func QuoteTable(name statement.Name) string {
	return client.QuoteName(name.Database) + "." + client.QuoteName(name.Table)
}

// Definitions has the published tables that the account can see, by their folded names.
type Definitions map[statement.Name]*Definition

// Names returns the folded names, in order.
func (d Definitions) Names() []statement.Name {
	return slices.SortedFunc(maps.Keys(d), func(a, b statement.Name) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Table, b.Table))
	})
}
