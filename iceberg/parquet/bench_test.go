package parquet

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"serac/internal/row"
)

func flatTable() (columns []row.Column, rows []row.Row) {
	kinds := []row.Kind{row.Long, row.Int, row.Int, row.Date, row.Timestamp, row.Double, row.Boolean, row.String}
	for i, kind := range kinds {
		columns = append(columns, row.Column{Name: fmt.Sprint("c", i), Type: row.Type{Kind: kind}, FieldID: i + 1})
	}
	dice := rand.New(rand.NewPCG(1, 2))
	rows = make([]row.Row, 50_000)
	for i := range rows {
		for _, column := range columns {
			rows[i] = appendRandomCell(rows[i], dice, column.Type, 0)
		}
	}
	return columns, rows
}

func writeAll(b *testing.B, out io.Writer, columns []row.Column, rows []row.Row) {
	writer := NewWriter(out, columns, 16)
	for _, r := range rows {
		if err := writer.Write(r); err != nil {
			b.Fatal(err)
		}
	}
	if _, err := writer.Close(); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkWriteFlatColumns(b *testing.B) {
	columns, rows := flatTable()
	for b.Loop() {
		writeAll(b, io.Discard, columns, rows)
	}
}

func BenchmarkReadFlatColumns(b *testing.B) {
	columns, rows := flatTable()
	var file bytes.Buffer
	writeAll(b, &file, columns, rows)
	ignore := func(int64, row.Row) error { return nil }
	for b.Loop() {
		err := Read(bytes.NewReader(file.Bytes()), int64(file.Len()), columns, everyPosition(len(rows)), ignore)
		if err != nil {
			b.Fatal(err)
		}
	}
}

func everyPosition(rows int) func(yield func(int64) bool) {
	return func(yield func(int64) bool) {
		for position := range int64(rows) {
			if !yield(position) {
				return
			}
		}
	}
}
