package chunk

import (
	"context"
	"errors"
	"slices"
	"strings"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/rows"
)

// A query takes so many keys in an array, or so many as conditions of their own, which are slower to plan.
const (
	keysInArray      = 4096
	keysAsConditions = 256
)

func (r *reader) ReadKeys(ctx context.Context, keys []row.Row, emit func(source.Change) error) error {
	if len(keys) == 0 {
		return nil
	}
	index, err := r.keyIndex(ctx)
	if err != nil {
		return err
	}
	batchKeys := keysAsConditions
	if index.takesArray() {
		batchKeys = keysInArray
	}
	reading := rows.NewCopy(r.table, r.server.Encoding, r.config, emit)
	for batch := range slices.Chunk(keys, batchKeys) {
		if err := r.readKeys(ctx, index, batch, reading.Run); err != nil {
			return err
		}
	}
	return nil
}

// readKeys leaves out the keys that the publisher refuses, which it finds by halving. No row can have them.
func (r *reader) readKeys(ctx context.Context, index *keyIndex, keys []row.Row, do work) error {
	err := r.read(ctx, r.where(byIndex, index.hasAnyOf(keys, r.config.Adjust)), do)
	if !errors.Is(err, errUnnamed) {
		return err
	}
	if len(keys) == 1 {
		return nil
	}
	if err := r.readKeys(ctx, index, keys[:len(keys)/2], do); err != nil {
		return err
	}
	return r.readKeys(ctx, index, keys[len(keys)/2:], do)
}

func (index *keyIndex) takesArray() bool { return len(index.key) == 1 && index.key[0].hasArrays }

// hasAnyOf returns the condition for the rows with some keys.
func (index *keyIndex) hasAnyOf(keys []row.Row, adjusted bool) string {
	var alternatives, inArray []string
	var cells []row.Cell
	for _, key := range keys {
		cells = key.Cells(cells[:0])
		if index.takesArray() && !cells[0].IsNull() {
			inArray = append(inArray, index.key[0].originals(cells[0], adjusted)...)
			continue
		}
		var terms []string
		for i, o := range index.key {
			term := o.isAnyOf(o.originals(cells[i], adjusted))
			if cells[i].IsNull() {
				term = anyOf(term, o.sql+" IS NULL")
			}
			terms = append(terms, term)
		}
		alternatives = append(alternatives, allOf(terms...))
	}
	if inArray != nil {
		alternatives = append(alternatives, index.key[0].isAnyOf(inArray))
	}
	return anyOf(alternatives...)
}

// originals returns the texts of the values, other than NULL, that a cell may stand for.
func (o operand) originals(cell row.Cell, adjusted bool) []string {
	var texts []string
	if !cell.IsNull() {
		// No value has a zero byte, which would end the query.
		if text := o.format(cell); !strings.Contains(text, "\x00") {
			texts = append(texts, text)
		}
	}
	if !adjusted || !o.codec.Type.MayBeAdjusted(cell) {
		return texts
	}
	switch o.codec.Type.Kind {
	case row.Decimal:
		return append(texts, "NaN")
	case row.Time:
		return append(texts, "24:00:00")
	case row.Date, row.Timestamp, row.Timestamptz:
		return append(texts, "infinity", "-infinity")
	default:
		return texts
	}
}
