package layout

import (
	"slices"

	"github.com/jackc/pglogrepl"

	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/wal"
)

// candidate is an attribute that a message from before the review may have had.
type candidate struct {
	// before and now are nil if that fingerprint lacks it. With neither, it was added and dropped in between.
	before, now *fingerprint.Column
	// target is its index among the table's columns, retired ones included, or -1.
	target int
}

// fits reports whether a column of a message may be this attribute.
func (c candidate) fits(sent *pglogrepl.RelationMessageColumn, byName bool) bool {
	if c.before == nil && c.now == nil {
		return true
	}
	inBoth := c.before != nil && c.now != nil
	var hasType, hasName bool
	for _, known := range []*fingerprint.Column{c.before, c.now} {
		if known != nil {
			hasType = hasType || known.Type == sent.DataType && (inBoth || known.Modifier == sent.TypeModifier)
			hasName = hasName || known.Name == sent.Name
		}
	}
	// A column whose row in the catalog is the same has never had another name.
	needsName := byName || inBoth && c.before.Version == c.now.Version
	return hasType && (hasName || !needsName)
}

// candidates lists the attributes in the order in which messages have them.
func candidates(t fingerprint.Transition) []candidate {
	lastOf := func(table *fingerprint.Table) int { return table.Columns[len(table.Columns)-1].Number }
	last := max(t.Now.LastNumber, lastOf(t.Before), lastOf(t.Now))
	var all []candidate
	for number := 1; number <= last; number++ {
		c := candidate{target: t.Now.Index(number)}
		retired := slices.IndexFunc(t.Retired, func(r fingerprint.Column) bool { return r.Number == number })
		if c.target >= 0 {
			c.now = &t.Now.Columns[c.target]
		} else if retired >= 0 {
			c.target = len(t.Now.Columns) + retired
		}
		if i := t.Before.Index(number); i >= 0 {
			c.before = &t.Before.Columns[i]
		}
		addedInBetween := t.Before.LastNumber > 0 && number > t.Before.LastNumber
		if c.before != nil || c.now != nil || addedInBetween {
			all = append(all, c)
		}
	}
	return all
}

// findTargets returns the target of each column of a message from before the review, or nil. If their order and types
// leave a doubt, names settle it, provided that each new column is there exactly if it is older than the transaction.
func findTargets(t fingerprint.Transition, m Message) []int {
	all := candidates(t)
	if targets := align(m.Columns, all, false); targets != nil {
		return targets
	}
	targets := align(m.Columns, all, true)
	for _, c := range all {
		if c.before != nil || c.now == nil {
			continue
		}
		if c.now.Version == m.XID || slices.Contains(targets, c.target) != wal.Precedes(c.now.Version, m.XID) {
			return nil
		}
	}
	return targets
}

// align finds the target of each sent column, or returns nil unless there is exactly one way. A message has its columns
// in order. It has every column that both fingerprints have, and of the new ones only a first few.
func align(sent []*pglogrepl.RelationMessageColumn, all []candidate, byName bool) []int {
	// completes[i][j] is set if sent[i:] can be found in all[j:].
	completes := make([][]bool, len(sent)+1)
	for i := len(sent); i >= 0; i-- {
		completes[i] = make([]bool, len(all)+1)
		completes[i][len(all)] = i == len(sent)
		for j, c := range slices.Backward(all) {
			mayLack := c.now == nil || i == len(sent) && c.before == nil
			mayBe := i < len(sent) && completes[i+1][j+1] && c.fits(sent[i], byName)
			completes[i][j] = mayBe || mayLack && completes[i][j+1]
		}
	}
	// reached[j] is set if the columns so far can be found in all[:j].
	reached := make([]bool, len(all)+1)
	reached[0] = true
	var targets []int
	for i := range sent {
		var options []int
		next := make([]bool, len(all)+1)
		for j, c := range all {
			if reached[j] && completes[i+1][j+1] && c.fits(sent[i], byName) {
				next[j+1] = true
				options = append(options, c.target)
			}
			reached[j+1] = reached[j+1] || reached[j] && c.now == nil
		}
		options = slices.Compact(options)
		if len(options) != 1 {
			return nil
		}
		targets = append(targets, options[0])
		reached = next
	}
	return targets
}
