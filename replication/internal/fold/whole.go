package fold

import (
	"context"

	"serac/replication/source"
	"serac/staging"
)

// pile has the equal rows under one slot.
type pile struct {
	// wanted counts the changes that remove one, and places has at most that many stored rows.
	wanted int
	places []staging.RowAddress
	// added counts the new rows that are left, and sample is the change that made one.
	added, sample int
}

// foldWholeRows is fold for a table whose key is the whole row. Equal rows need not be told apart.
func (r *Replica) foldWholeRows(ctx context.Context, changes []source.Change) error {
	f := &folding{changes: changes, steps: make([]step, len(changes))}
	sought := r.assignSlots(f)
	piles := make([]pile, len(f.slots))
	for i, change := range changes {
		if change.Operation != source.Insert {
			piles[f.steps[i].from].wanted++
		}
	}
	err := r.probe(ctx, f, sought, func(slot int32, place staging.RowAddress) {
		if p := &piles[slot]; len(p.places) < p.wanted {
			p.places = append(p.places, place)
		}
	})
	for i := 0; i < len(changes) && err == nil; i++ {
		step, operation := f.steps[i], changes[i].Operation
		switch from := &piles[step.from]; {
		case operation == source.Insert:
		case from.added > 0:
			from.added--
		case len(from.places) > 0:
			err, from.places = r.remove(f.slots[step.from].key, from.places[0]), from.places[1:]
		default:
			err = r.miss(operation)
			continue
		}
		if to := &piles[step.to]; operation != source.Delete {
			to.added, to.sample = to.added+1, i
		}
	}
	for _, p := range piles {
		for ; p.added > 0 && err == nil; p.added-- {
			err = r.write(ctx, changes[p.sample].New)
		}
	}
	return err
}
