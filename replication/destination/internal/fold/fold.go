package fold

import (
	"cmp"
	"context"
	"slices"

	"serac/replication/destination"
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
	// address is where the key's row was before the changes.
	address staging.RowAddress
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
func (b *Batch) fold(ctx context.Context, changes []source.Change) error {
	f := &folding{changes: changes, steps: make([]step, len(changes))}
	if err := b.locate(ctx, f, b.assignSlots(f)); err != nil {
		return err
	}
	for i := range changes {
		if err := b.play(f, i); err != nil {
			return err
		}
	}
	return b.writeSurvivors(ctx, f)
}

// assignSlots sorts the keys into slots, and returns those that may have a stored row.
func (b *Batch) assignSlots(f *folding) (sought []int32) {
	type use struct {
		key staging.Key
		// order is twice the change's number, plus one for its new key.
		order int32
	}
	uses := make([]use, 0, len(f.changes))
	for i, change := range f.changes {
		if len(change.OldKey) > 0 {
			uses = append(uses, use{b.keys.ofCells(change.OldKey), int32(2 * i)})
		}
		if change.Operation != source.Delete {
			uses = append(uses, use{b.keys.ofRow(change.New), int32(2*i + 1)})
		}
	}
	slices.SortFunc(uses, func(x, y use) int {
		if x.key == y.key {
			return cmp.Compare(x.order, y.order)
		}
		return x.key.Compare(y.key)
	})
	f.slots = make([]slot, 0, len(uses))
	sought = make([]int32, 0, len(uses))
	var isSought, mayBeStored bool
	for i, u := range uses {
		change := &f.changes[u.order/2]
		step := &f.steps[u.order/2]
		isNew := u.order%2 == 1
		isOld := !isNew || change.Operation == source.Update && len(change.OldKey) == 0
		if i == 0 || u.key != uses[i-1].key {
			f.slots = append(f.slots, slot{key: u.key, current: absent})
			isSought = false
			// An insert proves that its key is free, unless the replica may have another row under it.
			mayBeStored = isOld || b.partial || b.identity.Ambiguous || b.identity.Whole
		}
		if !isSought && mayBeStored && (isOld || b.partial && !b.identity.Whole) {
			sought = append(sought, int32(len(f.slots)-1))
			isSought = true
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

// probe calls found with the address of each stored row under some slots.
func (b *Batch) probe(
	ctx context.Context, f *folding, sought []int32, found func(slot int32, address staging.RowAddress),
) error {
	if len(sought) == 0 {
		return nil
	}
	keys := make([]staging.Key, len(sought))
	for i, number := range sought {
		keys[i] = f.slots[number].key
	}
	return b.probeIndex(ctx, keys, func(i int, address staging.RowAddress) { found(sought[i], address) })
}

func (b *Batch) locate(ctx context.Context, f *folding, sought []int32) error {
	var duplicate error
	err := b.probe(ctx, f, sought, func(number int32, address staging.RowAddress) {
		found := &f.slots[number]
		if found.current == stored {
			duplicate = destination.ErrDuplicateKey
		}
		found.current = stored
		found.address = address
	})
	return cmp.Or(err, duplicate)
}

func (b *Batch) play(f *folding, i int) error {
	step := &f.steps[i]
	operation := f.changes[i].Operation
	step.previous = absent
	if operation != source.Insert {
		step.previous = f.slots[step.from].current
		if step.previous == absent {
			return b.miss(operation)
		}
		if err := b.vacate(&f.slots[step.from]); err != nil || operation == source.Delete {
			return err
		}
	}
	to := &f.slots[step.to]
	if to.current != absent && (!b.partial || b.mayRepeat(f.changes[i].New)) {
		return destination.ErrDuplicateKey
	}
	err := b.vacate(to)
	to.current = version(i)
	return err
}

func (b *Batch) vacate(s *slot) (err error) {
	if s.current == stored {
		err = b.remove(s.key, s.address)
	}
	s.current = absent
	return err
}

// miss is for a change to a row that the replica lacks.
func (b *Batch) miss(operation source.Operation) error {
	switch {
	case !b.partial:
		return destination.ErrMissingRow
	case operation == source.Update:
		b.missed.Updates++
	default:
		b.missed.Deletes++
	}
	return nil
}

// writeSurvivors writes the last version of each row, in the order of the keys, which keeps the index's additions
// sorted.
func (b *Batch) writeSurvivors(ctx context.Context, f *folding) error {
	var a assembler
	var waiting []incomplete
	for _, s := range f.slots {
		if s.current < 0 {
			continue
		}
		switch oldest := a.gather(f, s.current); {
		case oldest == nil:
			complete := f.changes[s.current].New
			if a.mixed {
				complete = a.join()
			}
			if err := b.write(ctx, complete); err != nil {
				return err
			}
		case oldest.previous == stored:
			waiting = append(waiting, incomplete{s.current, f.slots[oldest.from].address})
		default:
			return destination.ErrMissingRow
		}
	}
	return b.readStored(ctx, waiting, func(read locationReader, inFile []incomplete) error {
		return b.writeCompleted(ctx, read, f, inFile)
	})
}
