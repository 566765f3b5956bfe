package convert

import (
	"testing"

	"serac/internal/row"
)

// benchmarkRow reads the values one after another, as the columns of a row.
func benchmarkRow(b *testing.B, readers []Reader, data []byte) {
	var cells row.Row
	for b.Loop() {
		cells = cells[:0]
		rest := data
		for _, read := range readers {
			var err error
			cells, rest, err = read(cells, rest)
			if err != nil {
				b.Fatal(err)
			}
		}
	}
}

func BenchmarkLogged(b *testing.B) {
	var readers []Reader
	var data []byte
	for _, v := range loggedValues {
		readers = append(readers, v.reader())
		data = append(data, unhex(v.hex)...)
	}
	benchmarkRow(b, readers, data)
}

func BenchmarkSelected(b *testing.B) {
	var readers []Reader
	var data []byte
	for _, v := range selectedValues {
		readers = append(readers, v.column.Selected(nil))
		data = append(data, unhex(v.hex)...)
	}
	benchmarkRow(b, readers, data)
}

func BenchmarkJSON(b *testing.B) {
	document := unhex(nestedJSON)
	var cell row.Row
	for b.Loop() {
		var err error
		cell, err = appendJSON(cell[:0], document)
		if err != nil {
			b.Fatal(err)
		}
	}
}
