// Package follow holds the tables that one connection streams, and checks before each commit that they are still what
// the review found. The decoder and the copy note here what they see, and Recheck compares that with the catalogs.
package follow

import (
	"slices"
	"sync"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/review"
)

// Set is the tables of one connection.
type Set struct {
	Review review.Result
	// Tables are streamed. Their indexes are those of source.Change.
	Tables []*Table
	// watched are the tables that are not streamed, but may be once an obstacle is gone.
	watched []*review.Diff

	mu sync.Mutex
	// possibleDDL are the transactions since the last recheck that may have altered a table.
	possibleDDL []uint32
	// reviewMissedDDL is set if one of them is before the review's position, and yet was not visible to the review.
	reviewMissedDDL bool
}

// Follow picks the tables to stream from those of the review, as source.Link describes.
func (s *Set) Follow(tables []source.Table) {
	unfollowed := map[string]*review.Diff{}
	for _, diff := range slices.Concat(s.Review.Tables, s.Review.Joined) {
		// A table that is ending may be the same as one that goes on under another name.
		if unfollowed[diff.Table.ID] == nil || !diff.IsEnding() {
			unfollowed[diff.Table.ID] = diff
		}
	}
	for _, table := range tables {
		diff := unfollowed[table.ID]
		delete(unfollowed, table.ID)
		s.Tables = append(s.Tables, s.newTable(table, diff))
	}
	for _, diff := range unfollowed {
		if diff.Outcome != source.Dropped && diff.Outcome != source.Superseding {
			s.watched = append(s.watched, diff)
		}
	}
}

func (s *Set) newTable(table source.Table, diff *review.Diff) *Table {
	t := &Table{
		Transition: diff.Transition,
		Columns:    diff.Table.Columns,
		Since:      table.Since,
		Until:      source.Present,
		Derived:    diff.Derived,
		Truncate:   diff.Truncate,
		ending:     diff.IsEnding(),
		checked:    diff,
	}
	t.Observed.isNewlyPublished = table.Uncopied && !diff.Former.PrecedesSlot ||
		!diff.Former.Routes.ContinueAs(diff.Now.Routes)
	if table.InDoubt {
		t.InDoubt = &fingerprint.Transition{Before: diff.Former, Now: t.Now, Retired: t.Retired}
	}
	// The replica takes nothing from before the review on trust, so the table's past needs no proof.
	if table.InDoubt || table.Uncopied || table.Since >= s.Review.Position {
		t.Before = t.Now
		t.Truncate.XID = 0
	}
	switch {
	case diff.Unproved && !table.InDoubt:
		t.Until = t.Since
	case t.ending:
		t.Until = s.Review.Position
	}
	return t
}

// NotePossibleDDL notes a transaction in which the stream described a table anew, as it does after an ALTER TABLE.
func (s *Set) NotePossibleDDL(xid uint32, at source.Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.possibleDDL) == 0 || s.possibleDDL[len(s.possibleDDL)-1] != xid {
		s.possibleDDL = append(s.possibleDDL, xid)
	}
	if at < s.Review.Position && !s.Review.Visibility.Sees(xid) {
		s.reviewMissedDDL = true
	}
}

func (s *Set) takePossibleDDL() []uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	xids := s.possibleDDL
	s.possibleDDL = nil
	return xids
}
