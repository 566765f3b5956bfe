package parquet

import (
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// cursor moves forward through the rows of one leaf column, holding one page.
type cursor struct {
	leaf *parquet.Column
	// values are what is left of the current row.
	values []parquet.Value

	chunk      parquet.ColumnChunk
	pages      parquet.Pages
	isRepeated bool
	// splitsRows means that a row may go on in the next page. Parquet allows that where there is no offset index.
	splitsRows bool

	page   parquet.Page
	buffer []parquet.Value
	// unread are the page's values from nextRow up to endRow, counted within the row group.
	unread          []parquet.Value
	nextRow, endRow int64
}

func (c *cursor) openChunk(file *parquet.File, group int) {
	c.closeChunk()
	c.chunk = file.RowGroups()[group].ColumnChunks()[c.leaf.Index()]
	c.pages = c.chunk.Pages()
	c.isRepeated = c.leaf.MaxRepetitionLevel() > 0
	c.splitsRows = c.isRepeated && file.Metadata().RowGroups[group].Columns[c.leaf.Index()].OffsetIndexOffset == 0
}

func (c *cursor) closeChunk() {
	parquet.Release(c.page)
	if c.pages != nil {
		_ = c.pages.Close() // it only returns buffers
	}
	*c = cursor{leaf: c.leaf, buffer: c.buffer}
}

// moveTo makes a later row the current one.
func (c *cursor) moveTo(rowInGroup int64) error {
	if rowInGroup >= c.endRow {
		if err := c.loadPage(rowInGroup); err != nil {
			return err
		}
	}
	for c.nextRow <= rowInGroup {
		count := 1
		if c.isRepeated {
			count += countRepeats(c.unread[1:], 0)
		}
		c.values = c.unread[:count]
		c.unread = c.unread[count:]
		c.nextRow++
	}
	if c.splitsRows && len(c.unread) == 0 {
		return c.completeRow()
	}
	return nil
}

// countRepeats counts the values at the start whose repetition level is above a given one.
func countRepeats(values []parquet.Value, level int) int {
	count := 0
	for count < len(values) && values[count].RepetitionLevel() > level {
		count++
	}
	return count
}

// completeRow adds to the last row of a page its values from the following pages.
func (c *cursor) completeRow() error {
	var whole []parquet.Value
	for part := c.values; ; {
		for _, value := range part {
			whole = append(whole, value.Clone()) // the page's memory is about to be reused
		}
		c.values = whole
		if len(c.unread) > 0 {
			return nil
		}
		var err error
		part, err = c.readPage()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// loadPage reads the page in which the row starts, from that row on.
func (c *cursor) loadPage(rowInGroup int64) error {
	if rowInGroup > c.endRow {
		// Once the offset index is loaded, a seek jumps instead of decoding the pages on the way.
		if _, err := c.chunk.OffsetIndex(); err != nil && !errors.Is(err, parquet.ErrMissingOffsetIndex) {
			return err
		}
		if err := c.pages.SeekToRow(rowInGroup); err != nil {
			return err
		}
	}
	c.nextRow = rowInGroup
	c.endRow = rowInGroup
	for c.endRow == rowInGroup {
		if _, err := c.readPage(); err != nil {
			return err
		}
	}
	return nil
}

// readPage puts the rows that start in the next page into unread, and returns the values that come before them.
func (c *cursor) readPage() (continued []parquet.Value, err error) {
	parquet.Release(c.page)
	c.page, err = c.pages.ReadPage()
	if err != nil {
		return nil, err
	}
	count := int(c.page.NumValues())
	c.buffer = slices.Grow(c.buffer[:0], count)[:count]
	values := c.page.Values()
	for filled := 0; filled < count; {
		n, err := values.ReadValues(c.buffer[filled:])
		filled += n
		if errors.Is(err, io.EOF) && filled < count {
			return nil, io.ErrUnexpectedEOF // io.EOF would pass for the end of the chunk
		}
		if err != nil && filled < count {
			return nil, err
		}
	}
	start := countRepeats(c.buffer, 0)
	c.unread = c.buffer[start:]
	c.endRow += c.page.NumRows()
	return c.buffer[:start], nil
}
