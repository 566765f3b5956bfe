package query

import (
	"io"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/duck"
)

// Rows is a running query. It is not safe for concurrent use.
type Rows struct {
	*prepared
	result *duck.Result
	binary []bool
	// err is the end of the rows, or why there are no more.
	err error

	values  []any
	buffers [][]byte
	row     [][]byte
}

func newRows(p *prepared, binary []bool) *Rows {
	r := &Rows{prepared: p, binary: binary, values: make([]any, len(p.columns)), row: make([][]byte, len(p.columns))}
	for range p.columns {
		// An empty value must not be nil.
		r.buffers = append(r.buffers, []byte{})
	}
	return r
}

// Fields describes the columns.
func (r *Rows) Fields() []Field { return fieldsOf(r.columns) }

// SetFormats chooses the binary form for the columns that are marked.
func (r *Rows) SetFormats(binary []bool) { r.binary = binary }

// Next returns a row in wire format, with nil for NULL, that is valid until the next call; or io.EOF.
func (r *Rows) Next() ([][]byte, error) {
	if r.err == nil {
		r.err = r.advance()
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.row, nil
}

func (r *Rows) advance() (err error) {
	defer duck.Recover(&err)
	if err := r.result.Next(r.values); err != nil {
		return err
	}
	for i, value := range r.values {
		switch {
		case value == nil:
			r.row[i] = nil
			continue
		case r.binary != nil && r.binary[i]:
			if r.buffers[i], err = datum.AppendBinary(r.buffers[i][:0], r.columns[i].Type, value); err != nil {
				return err
			}
		default:
			r.buffers[i] = datum.AppendText(r.buffers[i][:0], r.columns[i].Type, value, r.builder.Zone)
		}
		r.row[i] = r.buffers[i]
	}
	return nil
}

// Close ends the query. It may be called again.
func (r *Rows) Close() {
	if r.result != nil {
		r.result.Close()
	}
	r.scans.release()
	r.result = nil
	r.err = io.EOF
}
