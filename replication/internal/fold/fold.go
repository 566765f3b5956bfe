package fold

import (
	"cmp"
	"context"
	"slices"

	"serac/replication/source"
	"serac/staging"
)

// version names a state of a row: the number of the change that made it, or one of these.
type version int32

const (
	absent version = -1
	stored version = -2
)

// slot is one key that the changes use.
type slot struct {
	key     staging.Key
	current version
	// place is where the key's row was before the changes.
	place staging.RowAddress
}

// step is what one change does.
type step struct {
	// from and to are the slots of the old and the new key.
	from, to int32
	// previous is the version that an update replaced.
	previous version
}

// folding is the net effect of a run of changes.
type folding struct {
	changes []source.Change
	steps   []step
	slots   []slot
}

// fold plays the changes in order, by key, and writes only the versions that are left at the end.
func (r *Replica) fold(ctx context.Context, changes []source.Change) error {
	f := &folding{changes: changes, steps: make([]step, len(changes))}
	if err := r.locate(ctx, f, r.assignSlots(f)); err != nil {
		return err
	}
	for i := range changes {
		if err := r.play(f, i); err != nil {
			return err
		}
	}
	return r.writeSurvivors(ctx, f)
}

// assignSlots sorts the keys into slots, and returns those that may have a stored row.
func (r *Replica) assignSlots(f *folding) (sought []int32) {
	type use struct {
		key staging.Key
		// order is twice the change's number, plus one for its new key.
		order int32
	}
	uses := make([]use, 0, len(f.changes))
	for i, change := range f.changes {
		if len(change.OldKey) > 0 {
			uses = append(uses, use{r.keys.ofCells(change.OldKey), int32(2 * i)})
		}
		if change.Operation != source.Delete {
			uses = append(uses, use{r.keys.ofRow(change.New), int32(2*i + 1)})
		}
	}
	slices.SortFunc(uses, func(a, b use) int {
		if a.key == b.key {
			return cmp.Compare(a.order, b.order)
		}
		return a.key.Compare(b.key)
	})
	f.slots, sought = make([]slot, 0, len(uses)), make([]int32, 0, len(uses))
	var isSought, mayBeStored bool
	for i, u := range uses {
		change, step := &f.changes[u.order/2], &f.steps[u.order/2]
		isNew := u.order%2 == 1
		isOld := !isNew || change.Operation == source.Update && len(change.OldKey) == 0
		if i == 0 || u.key != uses[i-1].key {
			f.slots, isSought = append(f.slots, slot{key: u.key, current: absent}), false
			// An insert proves that its key is free, unless the replica may have another row under it.
			mayBeStored = isOld || r.partial || r.identity.Ambiguous || r.identity.Whole
		}
		if !isSought && mayBeStored && (isOld || r.partial && !r.identity.Whole) {
			sought, isSought = append(sought, int32(len(f.slots)-1)), true
		}
		if isOld {
			step.from = int32(len(f.slots) - 1)
		}
		if isNew {
			step.to = int32(len(f.slots) - 1)
		}
	}
	return sought
}

// probe calls found with the place of each stored row under some slots.
func (r *Replica) probe(ctx context.Context, f *folding, sought []int32, found func(slot int32, place staging.RowAddress)) error {
	if len(sought) == 0 {
		return nil
	}
	if r.index == nil {
		if err := r.buildIndex(ctx); err != nil {
			return err
		}
	}
	keys := make([]staging.Key, len(sought))
	for i, number := range sought {
		keys[i] = f.slots[number].key
	}
	return r.index.Probe(keys, func(i int, place staging.RowAddress) { found(sought[i], place) })
}

func (r *Replica) locate(ctx context.Context, f *folding, sought []int32) error {
	var duplicate error
	err := r.probe(ctx, f, sought, func(number int32, place staging.RowAddress) {
		found := &f.slots[number]
		if found.current == stored {
			duplicate = ErrDuplicateKey
		}
		found.current, found.place = stored, place
	})
	return cmp.Or(err, duplicate)
}

func (r *Replica) play(f *folding, i int) error {
	step, operation := &f.steps[i], f.changes[i].Operation
	if step.previous = absent; operation != source.Insert {
		step.previous = f.slots[step.from].current
		if step.previous == absent {
			return r.miss(operation)
		}
		if err := r.vacate(&f.slots[step.from]); err != nil || operation == source.Delete {
			return err
		}
	}
	to := &f.slots[step.to]
	if to.current != absent && (!r.partial || r.mayRepeat(f.changes[i].New)) {
		return ErrDuplicateKey
	}
	err := r.vacate(to)
	to.current = version(i)
	return err
}

func (r *Replica) vacate(s *slot) (err error) {
	if s.current == stored {
		err = r.remove(s.key, s.place)
	}
	s.current = absent
	return err
}

// miss is for a change to a row that the replica lacks.
func (r *Replica) miss(operation source.Operation) error {
	switch {
	case !r.partial:
		return ErrMissingRow
	case operation == source.Update:
		r.missed.Updates++
	default:
		r.missed.Deletes++
	}
	return nil
}
