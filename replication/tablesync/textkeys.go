package tablesync

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"

	"serac/internal/row"
)

// standIn replaces a character that Unicode lacks.
const standIn = "?"

// textKeys knows whether a table has had a key whose text was adjusted. Unlike an adjusted date, that does not show in
// the key, since any other may have a question mark too. It is safe for concurrent use.
type textKeys struct{ anyAdjusted atomic.Bool }

// note takes a row of source.AdjustedColumns.
func (k *textKeys) note(adjustment row.Row) {
	key, rest := adjustment.Next()
	if key.IsNull() || !bytes.Contains(key.Value(), []byte(standIn)) {
		return
	}
	column, _ := rest.Next()
	var values map[string]any
	err := json.Unmarshal(key.Value(), &values)
	text, _ := values[string(column.Value())].(string)
	if err != nil || strings.Contains(text, standIn) {
		k.anyAdjusted.Store(true)
	}
}

// mayBeShared reports whether the cells of a key may also be those of an adjusted one.
func (k *textKeys) mayBeShared(key row.Row) bool {
	return k.anyAdjusted.Load() && bytes.Contains(key, []byte(standIn))
}

// recallTextKeys notes the adjustments of the rows that the replica has already.
func (j *syncJob) recallTextKeys(ctx context.Context) error {
	isText := func(column int) bool { return j.columns.Source.Columns[column].Type.Kind == row.String }
	if !slices.ContainsFunc(j.columns.Source.Key, isText) {
		return nil
	}
	state, err := j.storage.Catalog.State(ctx)
	if err != nil || !state.Has(j.template.Adjustments.Name) {
		return err
	}
	side, err := j.template.Adjustments.Version(ctx)
	if err != nil {
		return err
	}
	return side.Scan(ctx, side.Columns(), func(adjustment row.Row) error {
		j.textKeys.note(adjustment)
		return nil
	})
}
