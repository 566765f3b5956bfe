package destinationtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/source"
)

const draftKeys = 16

// draftModel has the rows that a draft should have.
type draftModel struct {
	*replica
	dice  *rand.Rand
	draft destination.Draft
	// inherited are left of the version, and added are the draft's own. A key may repeat only with equal values.
	inherited, added []record
	loads            []destination.Load
}

func randomDraftsGiveTheRowsOfAModel(w *writer) {
	seeds := uint64(3)
	drafts := 5
	if testing.Short() {
		seeds = 1
		drafts = 3
	}
	for seed := range seeds {
		w.subtest(fmt.Sprint("seed ", seed), func(w *writer) {
			m := &draftModel{replica: w.newReplica(keyed), dice: rand.New(rand.NewPCG(seed, 1))}
			for range drafts {
				m.playDraft()
			}
		})
	}
}

func (m *draftModel) playDraft() {
	m.draft = m.openDraft()
	steps := []func(){m.addLoad, m.replaySome, m.replaySome, m.deleteSome, m.scanSpan, m.spill, m.reopen}
	for range 12 {
		steps[m.dice.IntN(len(steps))]()
	}
	// A table that goes on must have each key once.
	for _, r := range m.rows() {
		if len(withID(m.rows(), r.ID)) > 1 {
			m.replay(m.draft, m.play(update(r.ID, r.A, r.B)))
		}
	}
	require.ElementsMatch(m, m.rows(), m.rowsOfDraft(m.draft))
	load, err := m.draft.Finish(m.Context())
	require.NoError(m, err)
	require.ElementsMatch(m, m.added, m.rowsOfLoad(load))
	if m.dice.IntN(2) == 0 {
		require.NoError(m, m.table.AddLoad(load))
		m.touchAll()
		m.finish(m.prepare(true, m.replica), rolledBack)
		m.reopen()
	}
	require.NoError(m, m.table.AddLoad(load))
	if m.dice.IntN(2) == 0 {
		m.touchAll()
	}
	m.commit(m.replica)
	for _, used := range append([]destination.Load{load}, m.loads...) {
		used.Release(m.Context(), true)
	}
	m.requireRows(m.rows()...)
	m.inherited = m.rows()
	m.added = nil
	m.loads = nil
}

// touchAll has the table find every row by its key, and changes no value.
func (m *draftModel) touchAll() {
	var all changes
	for _, r := range m.rows() {
		all = append(all, update(r.ID, unchanged, r.B))
	}
	m.apply(all...)
}

func (m *draftModel) rows() []record { return slices.Concat(m.inherited, m.added) }

func withID(rows []record, id uint32) []record {
	return slices.DeleteFunc(rows, func(r record) bool { return r.ID != id })
}

func (m *draftModel) removeIf(picks func(record) bool) {
	m.inherited = slices.DeleteFunc(m.inherited, picks)
	m.added = slices.DeleteFunc(m.added, picks)
}

func (m *draftModel) fresh() record {
	return record{m.dice.Uint32N(draftKeys), fmt.Sprint(m.dice.IntN(100)), fmt.Sprint(m.dice.IntN(100))}
}

func (m *draftModel) addLoad() {
	var packed []row.Row
	for range m.dice.IntN(8) {
		r := m.fresh()
		r = append(withID(m.rows(), r.ID), r)[0]
		m.added = append(m.added, r)
		packed = append(packed, r.pack())
	}
	load := m.table.Version().NewLoad()
	m.loads = append(m.loads, load)
	require.NoError(m, load.Restore(m.Context(), m.saveAndRelease(packed...)))
	require.NoError(m, load.Finish(m.Context()))
	require.NoError(m, m.draft.AddLoad(load))
}

func (m *draftModel) randomChange() source.Change {
	r := m.fresh()
	choice := m.dice.IntN(60)
	switch {
	case choice == 0:
		return truncate
	case choice < 15:
		return insert(r.ID, r.A, r.B)
	case choice < 25:
		return remove(r.ID)
	case choice%2 == 0:
		r.A = unchanged
	}
	if choice < 45 {
		return update(r.ID, r.A, r.B)
	}
	return move(m.dice.Uint32N(draftKeys), r.ID, r.A, r.B)
}

func oldID(change source.Change) uint32 {
	if len(change.OldKey) > 0 {
		return idOf(row.Cell(change.OldKey))
	}
	return unpack(change.New).ID
}

// play replays a change in the model, and returns it.
func (m *draftModel) play(change source.Change) source.Change {
	if change.Operation == source.Truncate {
		m.removeIf(func(record) bool { return true })
		return change
	}
	old := append(withID(m.rows(), oldID(change)), record{A: null})[0]
	m.removeIf(func(r record) bool { return r.ID == oldID(change) })
	if change.Operation == source.Delete {
		return change
	}
	next := unpack(change.New)
	if next.A == unchanged {
		next.A = old.A
	}
	m.removeIf(func(r record) bool { return r.ID == next.ID })
	m.added = append(m.added, next)
	return change
}

func (m *draftModel) replaySome() {
	var some changes
	var lacking []int
	for number := range m.dice.IntN(12) {
		change := m.randomChange()
		switch {
		case change.Operation == source.Truncate:
			lacking = nil
		case change.Operation != source.Update || unpack(change.New).A != unchanged:
		case len(withID(m.rows(), oldID(change))) == 0:
			lacking = append(lacking, number)
		}
		some = append(some, m.play(change))
	}
	require.Equal(m, lacking, m.replay(m.draft, some...))
}

func (m *draftModel) deleteSome() {
	limit := fmt.Sprint(m.dice.IntN(60))
	m.removeIf(func(r record) bool { return r.B < limit })
	require.NoError(m, m.draft.DeleteIf(m.Context(), m.shape.Columns[2:], func(shown row.Row) (bool, error) {
		return textOf(row.Cell(shown)) < limit, nil
	}))
}

func (m *draftModel) scanSpan() {
	low := m.dice.Uint32N(draftKeys)
	high := low + m.dice.Uint32N(draftKeys/2)
	var found []record
	span := source.Span{Column: 1, Low: int64(low), High: int64(high)}
	require.NoError(m, m.draft.ScanSpan(m.Context(), m.shape.Columns, span, collect(&found)))
	wanted := slices.DeleteFunc(m.rows(), func(r record) bool { return r.ID < low || r.ID > high })
	require.ElementsMatch(m, wanted, found)
}

func (m *draftModel) spill() { require.NoError(m, m.draft.Spill()) }
