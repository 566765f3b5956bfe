package parquet

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/parquet-go/parquet-go"

	"serac/internal/row"
)

// readBufferBytes is large because each read may be a request to an object store.
const readBufferBytes = 1 << 20

// Read calls visit with the given columns of the rows at the given positions, which must rise. Columns
// are matched by field id, and one that the file lacks is NULL. The row is only valid during the call.
func Read(in io.ReaderAt, size int64, columns []row.Column, positions iter.Seq[int64], visit func(position int64, r row.Row) error) error {
	file, err := parquet.OpenFile(in, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true),
		parquet.SkipMagicBytes(true), parquet.ReadBufferSize(readBufferBytes))
	if err != nil {
		return err
	}
	cursors := make([]cursor, len(columns))
	defer func() {
		for i := range cursors {
			cursors[i].closeChunk()
		}
	}()
	for i, column := range columns {
		if cursors[i], err = newCursor(file, column); err != nil {
			return err
		}
	}
	var cells row.Row
	var groupStart, groupEnd int64
	groups := file.RowGroups()
	for position := range positions {
		for position >= groupEnd {
			if len(groups) == 0 {
				return fmt.Errorf("the file has no row %d", position)
			}
			for i := range cursors {
				cursors[i].openChunk(groups[0])
			}
			groupStart, groupEnd, groups = groupEnd, groupEnd+groups[0].NumRows(), groups[1:]
		}
		cells = cells[:0]
		for i := range cursors {
			if cells, err = cursors[i].appendCell(cells, position-groupStart); err != nil {
				return fmt.Errorf("column %q: %w", columns[i].Name, err)
			}
		}
		if err := visit(position, cells); err != nil {
			return err
		}
	}
	return nil
}

// cursor moves forward through one column, holding one page.
type cursor struct {
	t row.Type
	// leaf is nil if the file lacks the column.
	leaf *parquet.Column
	// A list's value has nullLevel if the list is NULL, and one more if it is empty.
	nullLevel int

	chunk  parquet.ColumnChunk
	pages  parquet.Pages
	page   parquet.Page
	buffer []parquet.Value
	// unread are the page's values from nextRow up to endRow, counted within the row group.
	unread          []parquet.Value
	nextRow, endRow int64
}

func newCursor(file *parquet.File, column row.Column) (cursor, error) {
	c := cursor{t: column.Type, nullLevel: -1}
	for _, stored := range file.Root().Columns() {
		if stored.ID() == 0 {
			return c, errors.New("the file's columns have no field ids")
		}
		if stored.ID() != column.FieldID {
			continue
		}
		if stored.Optional() {
			c.nullLevel = 0
		}
		for c.leaf = stored; !c.leaf.Leaf(); {
			c.leaf = c.leaf.Columns()[0]
		}
	}
	return c, nil
}

func (c *cursor) openChunk(group parquet.RowGroup) {
	c.closeChunk()
	if c.leaf != nil {
		c.chunk = group.ColumnChunks()[c.leaf.Index()]
		c.pages = c.chunk.Pages()
	}
}

func (c *cursor) closeChunk() {
	parquet.Release(c.page)
	if c.pages != nil {
		_ = c.pages.Close() // it only returns buffers
	}
	c.page, c.pages, c.unread, c.nextRow, c.endRow = nil, nil, nil, 0, 0
}

func (c *cursor) appendCell(cells row.Row, rowInGroup int64) (row.Row, error) {
	if c.leaf == nil {
		return cells.AppendNull(), nil
	}
	if rowInGroup >= c.endRow {
		if err := c.loadPage(rowInGroup); err != nil {
			return nil, err
		}
	}
	for c.nextRow < rowInGroup {
		c.takeRow()
	}
	values := c.takeRow()
	if !c.t.IsList() {
		return appendValue(cells, c.t, values[0]), nil
	}
	level := values[0].DefinitionLevel()
	if level == c.nullLevel {
		return cells.AppendNull(), nil
	}
	cells, mark := cells.Open()
	if level > c.nullLevel+1 {
		for _, value := range values {
			cells = appendValue(cells, c.t.Element(), value)
		}
	}
	cells.Close(mark)
	return cells, nil
}

func (c *cursor) takeRow() []parquet.Value {
	count := 1
	for c.t.IsList() && count < len(c.unread) && c.unread[count].RepetitionLevel() > 0 {
		count++
	}
	values := c.unread[:count]
	c.unread = c.unread[count:]
	c.nextRow++
	return values
}

// loadPage reads the page that holds the row, from that row on.
func (c *cursor) loadPage(rowInGroup int64) (err error) {
	parquet.Release(c.page)
	c.page = nil
	if rowInGroup > c.endRow {
		// Once the offset index is loaded, a seek jumps instead of decoding the pages on the way.
		if _, err := c.chunk.OffsetIndex(); err != nil && !errors.Is(err, parquet.ErrMissingOffsetIndex) {
			return err
		}
		if err := c.pages.SeekToRow(rowInGroup); err != nil {
			return err
		}
	}
	if c.page, err = c.pages.ReadPage(); err != nil {
		return err
	}
	count := int(c.page.NumValues())
	c.buffer = slices.Grow(c.buffer[:0], count)[:count]
	values := c.page.Values()
	for filled := 0; filled < count; {
		n, err := values.ReadValues(c.buffer[filled:])
		if filled += n; err != nil && filled < count {
			return err
		}
	}
	c.unread, c.nextRow, c.endRow = c.buffer, rowInGroup, rowInGroup+c.page.NumRows()
	return nil
}
