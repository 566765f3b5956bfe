package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go"

	"serac/internal/row"
)

var errUnevenLeaves = errors.New("its fields have different numbers of values")

// assembler undoes what a shredder does: it makes the cells of a column, or of a field inside one, from the values
// of the leaves beneath it. It goes by the levels of the file's own schema, in which any field may be required.
type assembler struct {
	kind     row.Kind
	children []assembler
	// cursors are those of all leaves beneath. There is none if the file lacks the field.
	cursors []*cursor
	// definition and repetition are as in a shredder.
	definition, repetition int
	// probed marks a struct of which the file has none of the wanted fields. Its cursor is on another field, and
	// only tells whether the struct is NULL.
	probed bool
}

// matchFields returns an assembler for each wanted column, from the stored field that has its id.
func matchFields(group *parquet.Column, wanted []row.Column) ([]assembler, error) {
	byID := map[int]*parquet.Column{}
	for _, stored := range group.Columns() {
		if stored.ID() == 0 && len(wanted) > 0 {
			return nil, errors.New("the file's columns have no field ids")
		}
		byID[stored.ID()] = stored
	}
	assemblers := make([]assembler, len(wanted))
	for i, column := range wanted {
		stored := byID[column.FieldID]
		if stored == nil {
			continue
		}
		if stored.Repeated() && !column.Type.IsList() {
			return nil, errWrongShape(column)
		}
		if err := assemblers[i].build(stored, column); err != nil {
			return nil, err
		}
	}
	return assemblers, nil
}

func errWrongShape(column row.Column) error {
	return fmt.Errorf("the file does not store %q as a %s", column.Name, column.Type)
}

func (a *assembler) build(stored *parquet.Column, column row.Column) (err error) {
	a.kind = column.Type.Kind
	a.definition = stored.MaxDefinitionLevel()
	a.repetition = stored.MaxRepetitionLevel()
	switch {
	case a.kind == row.List || a.kind == row.Map:
		err = a.buildEntries(stored, column)
	case stored.Leaf() == (a.kind == row.Struct):
		err = errWrongShape(column)
	case a.kind == row.Struct:
		a.children, err = matchFields(stored, column.Children())
	}
	if err != nil {
		return err
	}
	for _, child := range a.children {
		a.cursors = append(a.cursors, child.cursors...)
	}
	if len(a.cursors) > 0 {
		return nil
	}
	a.probed = !stored.Leaf()
	for !stored.Leaf() {
		if len(stored.Columns()) == 0 {
			return errWrongShape(column)
		}
		stored = stored.Columns()[0]
	}
	a.cursors = []*cursor{{leaf: stored}}
	return nil
}

// buildEntries sets up the assemblers for a list's element, or a map's key and value, which it matches by position. Old
// writers leave out one or both of the groups around a primitive element.
func (a *assembler) buildEntries(stored *parquet.Column, column row.Column) error {
	repeated := stored
	if !stored.Leaf() && len(stored.Columns()) == 1 {
		repeated = stored.Columns()[0]
	}
	parts := repeated.Columns()
	if repeated.Leaf() {
		parts = []*parquet.Column{repeated}
	}
	wanted := column.Children()
	if !repeated.Repeated() || len(parts) != len(wanted) {
		return errWrongShape(column)
	}
	a.definition = repeated.MaxDefinitionLevel() - 1
	a.repetition = repeated.MaxRepetitionLevel()
	a.children = make([]assembler, len(wanted))
	for i, part := range parts {
		if part != repeated && part.Repeated() || part == repeated && wanted[i].Type.IsNested() {
			return errWrongShape(column)
		}
		if err := a.children[i].build(part, wanted[i]); err != nil {
			return err
		}
	}
	return nil
}

// appendRow appends the cell of a column of the table.
func (a *assembler) appendRow(cells row.Row, rowInGroup int64) (row.Row, error) {
	for _, c := range a.cursors {
		if err := c.moveTo(rowInGroup); err != nil {
			return nil, err
		}
	}
	return a.appendCell(cells)
}

// appendCell appends the field's next value, which it consumes from the current row of its cursors.
func (a *assembler) appendCell(cells row.Row) (row.Row, error) {
	if len(a.cursors) == 0 {
		return cells.AppendNull(), nil
	}
	first := a.cursors[0]
	if len(first.values) == 0 {
		return nil, errUnevenLeaves
	}
	value := &first.values[0]
	if a.children == nil {
		first.values = first.values[1:]
		return appendValue(cells, a.kind, value), nil
	}
	level := value.DefinitionLevel()
	if level < a.definition {
		return cells.AppendNull(), a.skip()
	}
	cells, mark := cells.Open()
	var err error
	if a.kind != row.Struct && level == a.definition {
		err = a.skip()
	} else {
		cells, err = a.appendChildren(cells)
	}
	if err != nil {
		return nil, err
	}
	cells.Close(mark)
	return cells, nil
}

// appendChildren appends the fields of a struct, or all entries of a list or map that has some.
func (a *assembler) appendChildren(cells row.Row) (_ row.Row, err error) {
	for {
		for i := range a.children {
			cells, err = a.children[i].appendCell(cells)
			if err != nil {
				return nil, err
			}
		}
		if a.probed {
			return cells, a.skip()
		}
		next := a.cursors[0].values
		if a.kind == row.Struct || len(next) == 0 || next[0].RepetitionLevel() != a.repetition {
			return cells, nil
		}
	}
}

// skip passes over the field's next value in all its leaves.
func (a *assembler) skip() error {
	for _, c := range a.cursors {
		if len(c.values) == 0 {
			return errUnevenLeaves
		}
		c.values = c.values[1:]
		c.values = c.values[countRepeats(c.values, a.repetition):]
	}
	return nil
}
