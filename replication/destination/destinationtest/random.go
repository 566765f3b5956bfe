package destinationtest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication/destination"
	"serac/replication/source"
)

// model has the rows that a replica should have, by their keys.
type model struct {
	dice      *rand.Rand
	isPartial bool
	rows      map[uint32]record
	missed    destination.Missed
}

// next makes a change that a source could have sent, and applies it.
func (m *model) next() source.Change {
	const keys = 12
	fresh := record{m.dice.Uint32N(keys), fmt.Sprint(m.dice.Int()), fmt.Sprint(m.dice.Int())}
	old, exists := m.rows[fresh.ID]
	switch choice := m.dice.IntN(100); {
	case choice == 0:
		clear(m.rows)
		return truncate
	case !exists && !m.isPartial, m.isPartial && choice < 40:
		m.rows[fresh.ID] = fresh
		return insert(fresh.ID, fresh.A, fresh.B)
	case choice%4 == 0:
		if !exists {
			m.missed.Deletes++
		}
		delete(m.rows, fresh.ID)
		return remove(fresh.ID)
	}
	from := fresh.ID
	to := m.dice.Uint32N(2 * keys)
	if _, taken := m.rows[to]; to < keys && (!taken || m.isPartial) {
		fresh.ID = to
	}
	sent := fresh
	if m.dice.IntN(2) == 0 {
		sent.A = unchanged
		fresh.A = old.A
	}
	if exists {
		delete(m.rows, from)
		m.rows[fresh.ID] = fresh
	} else {
		m.missed.Updates++
	}
	if from == sent.ID {
		return update(from, sent.A, sent.B)
	}
	return move(from, sent.ID, sent.A, sent.B)
}

func randomHistoryGivesTheRowsOfAModel(w *writer) {
	seeds := uint64(4)
	steps := 50
	if testing.Short() {
		seeds = 2
		steps = 12
	}
	for seed := range seeds {
		w.subtest(fmt.Sprint("seed ", seed), func(w *writer) {
			m := &model{dice: rand.New(rand.NewPCG(seed, 0)), isPartial: seed%2 == 1, rows: map[uint32]record{}}
			shape := keyed
			shape.Partial = m.isPartial
			playHistory(w.newReplica(shape), m, steps)
		})
	}
}

func playHistory(r *replica, m *model, steps int) {
	stored := map[uint32]record{}
	for range steps {
		m.missed = destination.Missed{}
		var some changes
		for range m.dice.IntN(20) {
			some = append(some, m.next())
		}
		missed := r.apply(some...)
		// A destination need not look at what comes before a TRUNCATE.
		if !slices.ContainsFunc(some, func(c source.Change) bool { return c.Operation == source.Truncate }) {
			require.Equal(r, m.missed, missed)
		}
		switch m.dice.IntN(10) {
		case 0:
			require.NoError(r, r.table.Spill())
			continue
		case 1:
			r.reopen()
			m.rows = maps.Clone(stored)
		case 2:
			r.finish(r.prepare(true, r), rolledBack)
			r.reopen()
			m.rows = maps.Clone(stored)
		case 3:
			r.commit(r)
			r.reopen()
		case 4, 5:
			r.commit(r)
		default:
			continue
		}
		r.requireRows(slices.Collect(maps.Values(m.rows))...)
		stored = maps.Clone(m.rows)
	}
}
