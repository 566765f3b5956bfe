package fold

import (
	"context"

	"serac/replication/source"
	"serac/staging"
)

// pile has the equal rows under one slot.
type pile struct {
	// wanted counts the changes that remove one, and addresses has at most that many stored rows.
	wanted    int
	addresses []staging.RowAddress
	// added counts the new rows that are left, and sample is the change that made one.
	added, sample int
}

// foldWholeRows is fold for a table whose key is the whole row. Equal rows need not be told apart.
func (b *Batch) foldWholeRows(ctx context.Context, changes []source.Change) error {
	f := &folding{changes: changes, steps: make([]step, len(changes))}
	sought := b.assignSlots(f)
	piles := make([]pile, len(f.slots))
	for i, change := range changes {
		if change.Operation != source.Insert {
			piles[f.steps[i].from].wanted++
		}
	}
	err := b.probe(ctx, f, sought, func(slot int32, address staging.RowAddress) {
		if p := &piles[slot]; len(p.addresses) < p.wanted {
			p.addresses = append(p.addresses, address)
		}
	})
	if err != nil {
		return err
	}
	for i := range changes {
		if err := b.playWholeRow(f, piles, i); err != nil {
			return err
		}
	}
	for _, p := range piles {
		for range p.added {
			if err := b.write(ctx, changes[p.sample].New); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Batch) playWholeRow(f *folding, piles []pile, i int) error {
	step := f.steps[i]
	operation := f.changes[i].Operation
	switch from := &piles[step.from]; {
	case operation == source.Insert:
	case from.added > 0:
		from.added--
	case len(from.addresses) > 0:
		if err := b.remove(f.slots[step.from].key, from.addresses[0]); err != nil {
			return err
		}
		from.addresses = from.addresses[1:]
	default:
		return b.miss(operation)
	}
	if operation != source.Delete {
		piles[step.to].added++
		piles[step.to].sample = i
	}
	return nil
}
