package fold

import (
	"context"
	"errors"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/staging"
)

// Replay implements destination.Draft.
func (d *Draft) Replay(ctx context.Context, changes []source.Change) (lacking []int, _ error) {
	after := d.applyLastTruncate(ctx, changes)
	if len(after) == 0 {
		return nil, nil
	}
	if !d.keys.exists() || d.identity.Whole {
		return nil, errors.New("changes cannot be replayed without a key")
	}
	f := &folding{changes: slices.Clone(after), steps: make([]step, len(after))}
	d.assignSlots(f)
	if err := d.removeStored(ctx, f); err != nil {
		return nil, err
	}
	for i := range f.changes {
		if f.replay(i) {
			lacking = append(lacking, len(changes)-len(after)+i)
		}
	}
	if err := d.writeSurvivors(ctx, f); err != nil {
		return nil, err
	}
	return lacking, d.settle()
}

// removeStored deletes all rows under all slots. A slot keeps the address of one, for its unchanged values.
func (b *Batch) removeStored(ctx context.Context, f *folding) error {
	all := make([]int32, len(f.slots))
	for i := range all {
		all[i] = int32(i)
	}
	var found []slot
	err := b.probe(ctx, f, all, func(number int32, address staging.RowAddress) {
		f.slots[number].current = stored
		f.slots[number].address = address
		found = append(found, f.slots[number])
	})
	if err != nil {
		return err
	}
	for _, s := range found {
		if err := b.remove(s.key, s.address); err != nil {
			return err
		}
	}
	return nil
}

// replay plays one change, and reports whether it has had to make its unchanged values NULL.
func (f *folding) replay(i int) (lacks bool) {
	step := &f.steps[i]
	change := &f.changes[i]
	step.previous = absent
	if change.Operation != source.Insert {
		step.previous = f.slots[step.from].current
		f.slots[step.from].current = absent
	}
	if change.Operation != source.Delete {
		f.slots[step.to].current = version(i)
	}
	if step.previous != absent || !hasUnchanged(*change) {
		return false
	}
	change.New = unchangedAsNull(nil, change.New.Cells(nil))
	return true
}

// unchangedAsNull appends some cells to a row.
func unchangedAsNull(to row.Row, cells []row.Cell) row.Row {
	for _, cell := range cells {
		if cell.IsUnchanged() {
			to = to.AppendNull()
		} else {
			to = append(to, cell...)
		}
	}
	return to
}
