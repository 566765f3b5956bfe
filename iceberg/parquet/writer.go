package parquet

import (
	"bytes"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"serac/internal/row"
)

const (
	// A batch is turned from rows into columns while it is still in the processor's cache.
	batchRows  = 1024
	batchBytes = 256 << 10
	// A row group stays in memory until it is complete. It is also what readers share out among their threads.
	rowGroupBytes   = 32 << 20
	rowGroupRows    = 1 << 18
	dictionaryBytes = 1 << 20
	// All columns together buffer about pageBudgetBytes before compression.
	pageBudgetBytes = 8 << 20
	minPageBytes    = 8 << 10
	maxPageBytes    = 256 << 10
	// parquet-go keeps whole copies of each page's least and greatest value until the file ends. So a column
	// that starts with a value of longValueBytes gets no bounds, and a file ends once those of the others
	// may take pageBoundsBytes.
	longValueBytes  = 16 << 10
	pageBoundsBytes = 32 << 20
	fileRows        = 1 << 30
)

// Writer writes one file.
type Writer struct {
	out     tailCatcher
	columns []shredder
	// leaves are in the order of the file.
	leaves []*columnBatch
	// refusal is why the columns cannot be stored, if they cannot.
	refusal error
	// boundBytes limits the length of a string's or binary's bounds.
	boundBytes int
	// file is made with the first batch, which decides the encodings.
	file      *parquet.GenericWriter[any]
	pageBytes int
	// heldBytes estimates the bounds of the pages so far.
	heldBytes int64

	batch      row.Row
	rows       int64
	groupStart struct{ row, offset int64 }
}

// tailCatcher passes bytes on until it is told to keep them, so that the footer can be amended.
type tailCatcher struct {
	to      io.Writer
	written int64
	tail    *bytes.Buffer
}

func (c *tailCatcher) Write(content []byte) (int, error) {
	if c.tail != nil {
		return c.tail.Write(content)
	}
	c.written += int64(len(content))
	return c.to.Write(content)
}

// NewWriter starts a file. Bounds of strings and binaries are cut to boundBytes. If a column fails
// row.Type.Check, nothing is written, and Close or an earlier Write returns that error.
func NewWriter(out io.Writer, columns []row.Column, boundBytes int) *Writer {
	w := &Writer{out: tailCatcher{to: out}, boundBytes: boundBytes}
	for _, column := range columns {
		if err := column.Type.Check(); err != nil {
			w.refusal = fmt.Errorf("column %q: %w", column.Name, err)
			break
		}
		s := newShredder(column)
		w.columns = append(w.columns, s)
		w.leaves = append(w.leaves, s.leaves...)
	}
	return w
}

// Rows returns the number of rows written so far.
func (w *Writer) Rows() int64 { return w.rows }

// Bytes returns the size of the complete row groups.
func (w *Writer) Bytes() int64 { return w.out.written }

// Full reports whether the file should end: it has reached fileBytes, or a limit on its rows or memory.
func (w *Writer) Full(fileBytes int64) bool {
	return w.out.written >= fileBytes || w.rows >= fileRows || w.heldBytes >= pageBoundsBytes
}

// MemoryBytes estimates what the writer holds.
func (w *Writer) MemoryBytes() int64 {
	if w.file == nil {
		return int64(cap(w.batch))
	}
	return int64(cap(w.batch)+2*w.pageBytes*len(w.leaves)) + w.file.Size() - w.groupStart.offset + w.heldBytes
}

// Write adds a row. It does not keep r.
func (w *Writer) Write(r row.Row) error {
	var large row.Row
	w.rows++
	if len(r) >= batchBytes {
		large = r
	} else {
		w.batch = append(w.batch, r...)
	}
	if large == nil && w.rows%batchRows != 0 && len(w.batch) < batchBytes {
		return nil
	}
	if err := w.writeBatch(large); err != nil {
		return err
	}
	if w.rows-w.groupStart.row < rowGroupRows && w.file.Size()-w.groupStart.offset < rowGroupBytes {
		return nil
	}
	err := w.file.Flush()
	w.groupStart.row = w.rows
	w.groupStart.offset = w.file.Size()
	return err
}

// writeBatch hands the gathered rows to the library, followed by a last row that was too large to copy into the batch.
func (w *Writer) writeBatch(large row.Row) error {
	if w.refusal != nil {
		return w.refusal
	}
	for _, rest := range []row.Row{w.batch, large} {
		for len(rest) > 0 {
			for i := range w.columns {
				var cell row.Cell
				cell, rest = rest.Next()
				if err := w.columns[i].add(cell, 0); err != nil {
					return err
				}
			}
		}
	}
	if w.file == nil {
		w.start(w.rows < batchRows && len(w.batch)+len(large) < batchBytes)
	}
	for i, out := range w.file.ColumnWriters() {
		column := w.leaves[i]
		if _, err := out.WriteRowValues(column.values); err != nil {
			return err
		}
		if !column.unbounded {
			w.heldBytes += 2 * int64(column.longest)
		}
		if large != nil {
			clear(column.values) // they would keep it in memory
		}
		column.values = column.values[:0]
		column.longest = 0
	}
	w.batch = w.batch[:0]
	return nil
}

func (w *Writer) start(isOnlyBatch bool) {
	w.pageBytes = min(max(pageBudgetBytes/len(w.leaves), minPageBytes), maxPageBytes)
	if isOnlyBatch {
		w.pageBytes = minPageBytes
	}
	schema := parquet.NewSchema("table", groupOf(w.columns))
	options := []parquet.WriterOption{
		schema, parquet.Compression(codec), parquet.DataPageVersion(1), parquet.DataPageStatistics(false),
		parquet.PageBufferSize(w.pageBytes), parquet.DictionaryMaxBytes(dictionaryBytes), parquet.WriteBufferSize(0),
	}
	for i, path := range schema.Columns() {
		if column := w.leaves[i]; column.longest >= longValueBytes {
			column.unbounded = true
			options = append(options, parquet.SkipPageBounds(path...))
		}
	}
	w.file = parquet.NewGenericWriter[any](&w.out, options...)
}

// Close completes the file and describes it.
func (w *Writer) Close() (Metrics, error) {
	if err := w.writeBatch(nil); err != nil {
		return Metrics{}, err
	}
	if err := w.file.Flush(); err != nil {
		return Metrics{}, err
	}
	tail := &bytes.Buffer{}
	w.out.tail = tail
	if err := w.file.Close(); err != nil {
		return Metrics{}, err
	}
	w.out.tail = nil
	return w.writeTail(tail.Bytes())
}
