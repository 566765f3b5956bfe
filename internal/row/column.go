package row

import (
	"encoding/binary"
	"slices"
)

// Column is a column of a table. Columns can be compared with ==.
type Column struct {
	Name     string       `json:"name"`
	Type     Type         `json:"type"`
	Postgres PostgresType `json:"postgres"`
	// Identifier marks Iceberg's identifier fields. No other column is required.
	Identifier bool `json:"identifier,omitempty"`
	// FieldID and NestedIDs are assigned when the Iceberg table is made.
	FieldID   int      `json:"-"`
	NestedIDs FieldIDs `json:"-"`
}

// Children returns the fields of a nested column as columns, each with its ids if the column has any.
func (c Column) Children() []Column {
	var children []Column
	ids := c.NestedIDs.List()
	for _, field := range c.Type.Fields() {
		child := Column{Name: field.Name, Type: field.Type}
		if end := 1 + field.Type.countNested(); end <= len(ids) {
			child.FieldID = ids[0]
			child.NestedIDs = NewFieldIDs(ids[1:end]...)
			ids = ids[end:]
		}
		children = append(children, child)
	}
	return children
}

// LastFieldID returns the highest id of the column and of the fields inside it.
func (c Column) LastFieldID() int {
	last := c.FieldID
	for _, id := range c.NestedIDs.List() {
		last = max(last, id)
	}
	return last
}

// FieldIDs are the ids of all fields inside a column, depth first: each field comes before its own fields.
// They are not part of the Type, so that columns of different tables can have equal types, and they are held as
// one string, so that columns can be compared. The + operator joins two runs of ids.
type FieldIDs string

// NewFieldIDs packs ids.
func NewFieldIDs(ids ...int) FieldIDs {
	var packed []byte
	for _, id := range ids {
		packed = binary.BigEndian.AppendUint32(packed, uint32(id))
	}
	return FieldIDs(packed)
}

// List undoes NewFieldIDs.
func (f FieldIDs) List() []int {
	var ids []int
	for rest := []byte(f); len(rest) > 0; rest = rest[4:] {
		ids = append(ids, int(binary.BigEndian.Uint32(rest)))
	}
	return ids
}

// IndexOf returns the number of the column that has a name, or -1.
func IndexOf(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.Name == name })
}
