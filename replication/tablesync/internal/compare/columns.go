package compare

import (
	"hash/maphash"
	"slices"

	"serac/internal/row"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// Key is a hash of the cells that name a row. It means nothing outside this process.
type Key [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func hash(cells []byte) Key {
	return Key{maphash.Bytes(seeds[0], cells), maphash.Bytes(seeds[1], cells)}
}

// Columns relates a source's table to its replica. It never changes.
type Columns struct {
	Source  source.Table
	Mapping *target.Mapping
	// Fed has the replica's column for each of the source's.
	Fed []int
	// Key has the replica's columns that name a row. In a table without a key, that is all that are fed.
	Key []int
	// HasKey is set if those are a key, and not the whole row.
	HasKey bool
}

// NewColumns takes the table that a mapping was made from.
func NewColumns(table source.Table, mapping *target.Mapping) *Columns {
	c := &Columns{Source: table.WithoutRetired(), Mapping: mapping, Fed: mapping.Fed()}
	c.HasKey = table.Key != nil && !table.Whole
	c.Key = mapping.Shape.Key
	if !c.HasKey {
		c.Key = slices.Sorted(slices.Values(c.Fed))
	}
	return c
}

// IsKeyed reports whether a change means exactly one row, unless its key IsAdjusted.
func (c *Columns) IsKeyed() bool { return c.HasKey && !c.Source.Loose }

// IsAdjusted reports whether the cells of a key may stand for more than one key of the source.
func (c *Columns) IsAdjusted(key row.Row) bool {
	if !c.Source.Ambiguous {
		return false
	}
	for i, cell := range key.Cells(nil) {
		if c.Mapping.Shape.Columns[c.Key[i]].Type.MayBeAdjusted(cell) {
			return true
		}
	}
	return false
}

// AppendKey appends the key of a row that has the replica's columns.
func (c *Columns) AppendKey(to row.Row, cells []row.Cell) row.Row { return pick(to, cells, c.Key) }

// KeyOf hashes the cells of a key.
func KeyOf(key row.Row) Key { return hash(key) }

// KeyJSON spells the cells of a key.
func (c *Columns) KeyJSON(key row.Row) (string, error) {
	columns := make([]row.Column, len(c.Key))
	numbers := make([]int, len(c.Key))
	for i, number := range c.Key {
		columns[i] = c.Mapping.Shape.Columns[number]
		numbers[i] = i
	}
	object, err := key.JSON(columns, numbers)
	return string(object), err
}

// SourceKey returns the cells of the source's key for those of the replica's, or false if those are converted.
func (c *Columns) SourceKey(key row.Row) (cells row.Row, ok bool) {
	stored := key.Cells(nil)
	for _, column := range c.Source.Key {
		if c.Mapping.Converts(column) {
			return nil, false
		}
		cells = append(cells, stored[slices.Index(c.Key, c.Fed[column])]...)
	}
	return cells, true
}

// Inherits reports whether a row that has the replica's columns leaves any of the source's values unchanged.
func (c *Columns) Inherits(cells []row.Cell) bool {
	return slices.ContainsFunc(c.Fed, func(number int) bool { return cells[number].IsUnchanged() })
}

// ByID returns the number of the source's column with an ID, or -1.
func (c *Columns) ByID(id int) int { return slices.Index(c.Source.ColumnIDs, id) }

// Stored returns the replica's columns in the order of the source's.
func (c *Columns) Stored() (columns []row.Column) {
	for _, number := range c.Fed {
		columns = append(columns, c.Mapping.Shape.Columns[number])
	}
	return columns
}

// all returns the numbers of the source's columns.
func (c *Columns) all() []int {
	numbers := make([]int, len(c.Fed))
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// InRegions returns a test for a row whose cells the function finds by the number of the source's column.
func (c *Columns) InRegions(regions []source.Region) func(cell func(column int) row.Cell) bool {
	return func(cell func(int) row.Cell) bool {
		fails := func(condition source.Condition) bool {
			column := c.ByID(condition.Column)
			return !condition.Holds(c.Source.Columns[column].Type.Kind, cell(column))
		}
		return slices.ContainsFunc(regions, func(r source.Region) bool { return !slices.ContainsFunc(r, fails) })
	}
}

// CanTell reports whether the replica has the source's own values in all columns that some regions depend on.
func (c *Columns) CanTell(regions []source.Region) bool {
	return !slices.ContainsFunc(slices.Concat(regions...), func(condition source.Condition) bool {
		column := c.ByID(condition.Column)
		return column < 0 || c.Mapping.Converts(column)
	})
}

func pick(to row.Row, cells []row.Cell, numbers []int) row.Row {
	for _, number := range numbers {
		to = append(to, cells[number]...)
	}
	return to
}
