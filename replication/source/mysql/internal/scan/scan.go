// Package scan reads rows of a followed table with a query, for a chunk or a snapshot.
package scan

import (
	"cmp"
	"context"
	"strings"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/stream"
)

// Scan selects some values of each row. It asks for them in binary, since the text of a FLOAT is rounded.
// It is for one goroutine.
type Scan struct {
	// RowBuilder has the last row.
	convert.RowBuilder
	// Skip may be set, to leave out the last row if it returns true.
	Skip func() bool

	expressions []string
	readers     []convert.ColumnReader
}

// AllColumns returns the numbers of a table's columns, but for the retired ones.
func AllColumns(t *stream.Table) (numbers []int) {
	for i := range t.Shape.WithoutRetired().Columns {
		numbers = append(numbers, i)
	}
	return numbers
}

// New selects some of AllColumns.
func New(ctx context.Context, plan *stream.Plan, t *stream.Table, columns []int) (*Scan, error) {
	s := &Scan{RowBuilder: convert.RowBuilder{Table: &t.Shape, Adjust: plan.Config.Adjust, Index: t.Index}}
	for _, number := range columns {
		c := t.Now.Column(t.Shape.ColumnIDs[number])
		if c == nil {
			return nil, errRedefined
		}
		charset, err := plan.Start.Server.Charsets.Get(ctx, c.Type.Charset)
		if err != nil {
			return nil, err
		}
		s.expressions = append(s.expressions, c.Type.Expression(client.QuoteName(c.Name)))
		s.readers = append(s.readers, convert.ColumnReader{Read: c.Type.Selected(charset), Column: number})
	}
	return s, nil
}

// Add selects one more value, which is no part of the row.
func (s *Scan) Add(expression string, read convert.Reader) {
	s.expressions = append(s.expressions, expression)
	s.readers = append(s.readers, convert.ColumnReader{Read: read, Column: -1})
}

// Run emits each row of a query, and then its adjustments. The clauses are SQL, from FROM on.
func (s *Scan) Run(ctx context.Context, conn *client.Conn, clauses string, emit func(source.Change) error) error {
	// A row of a result has a header of one byte, and marks its NULLs from the third bit on.
	const firstBit = 2
	err := conn.EachRow(ctx, "SELECT "+strings.Join(s.expressions, ", ")+" "+clauses, func(packet []byte) error {
		// Many rows may have arrived that a slow emit has yet to take.
		if err := ctx.Err(); err != nil {
			return err
		}
		rest, err := s.Read(s.readers, firstBit, packet[1:])
		if err != nil || len(rest) > 0 {
			return cmp.Or(err, client.ErrProtocol)
		}
		if s.Skip != nil && s.Skip() {
			s.ForgetAdjustments()
			return nil
		}
		stored := s.Row()
		if err := emit(source.Change{Operation: source.Insert, Table: s.Index, New: stored}); err != nil {
			return err
		}
		return s.EmitAdjustments(stored, emit)
	})
	return convert.Explain(err, "")
}
