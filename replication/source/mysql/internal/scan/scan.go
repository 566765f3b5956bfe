// Package scan reads rows of a followed table with a query, for a chunk or a snapshot.
package scan

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/stream"
)

// Scan selects some values of each row. It asks for them in binary, since the text of a FLOAT is rounded.
// It is for one goroutine.
type Scan struct {
	// RowBuilder has the last row.
	convert.RowBuilder

	expressions []string
	readers     []convert.ColumnReader
}

// AllColumns returns the numbers of a table's columns, but for the retired ones.
func AllColumns(t *stream.Table) (numbers []int) {
	for i, id := range t.Shape.ColumnIDs {
		if t.Now.Column(id) != nil {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

// New selects some of AllColumns.
func New(ctx context.Context, plan *stream.Plan, t *stream.Table, columns []int) (*Scan, error) {
	s := &Scan{RowBuilder: convert.RowBuilder{Table: &t.Shape, Adjust: plan.Config.Adjust, Index: t.Index}}
	for _, number := range columns {
		c := t.Now.Column(t.Shape.ColumnIDs[number])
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

// Run calls visit after it has read each row of a query. The clauses are SQL, from FROM on.
func (s *Scan) Run(ctx context.Context, conn *client.Conn, clauses string, visit func() error) error {
	// A row of a result has a header of one byte, and marks its NULLs from the third bit on.
	const firstBit = 2
	err := conn.EachRow(ctx, "SELECT "+strings.Join(s.expressions, ", ")+" "+clauses, func(packet []byte) error {
		rest, err := s.Read(s.readers, firstBit, packet[1:])
		if err != nil || len(rest) > 0 {
			return cmp.Or(err, client.ErrProtocol)
		}
		return visit()
	})
	return convert.Explain(err, "")
}

// Emit emits the last row, and then its adjustments.
func (s *Scan) Emit(emit func(source.Change) error) error {
	stored := s.Row()
	if err := emit(source.Change{Operation: source.Insert, Table: s.Index, New: stored}); err != nil {
		return err
	}
	return s.EmitAdjustments(stored, emit)
}

// LockSQL takes the metadata lock that a reader of a table needs, until the end of the transaction. It reads no row.
func LockSQL(t *stream.Table) string {
	return "SELECT 1 FROM " + catalog.QuoteTable(t.Now.Name) + " LIMIT 0"
}

// Lock runs LockSQL. It waits for as long as another session keeps readers from the table.
func Lock(ctx context.Context, conn *client.Conn, t *stream.Table, waiting source.Waiting) error {
	err := conn.Exec(ctx, LockSQL(t))
	if !client.HasCode(err, mysql.ER_LOCK_WAIT_TIMEOUT) {
		return err
	}
	defer waiting(t.Index, "")
	for client.HasCode(err, mysql.ER_LOCK_WAIT_TIMEOUT) {
		waiting(t.Index, "a metadata lock on the publisher")
		err = conn.Exec(ctx, LockSQL(t))
	}
	return err
}
