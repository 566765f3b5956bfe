package postgres

import (
	"slices"

	"github.com/jackc/pglogrepl"

	"serac/replication/source"
)

// layout says how the tuples after a Relation message fill a table's columns.
type layout struct {
	// fields has the number of the field for each column, retired ones included, or -1 for NULL.
	fields   []int
	width    int
	identity source.Identity
}

// candidate is an attribute that a message from before the review may have had.
type candidate struct {
	// before and now are nil if the fingerprint lacks it. With neither, it was added and dropped in between.
	before, now *column
	// target is its index among the columns, or -1.
	target int
}

func (c candidate) fits(sent *pglogrepl.RelationMessageColumn, byName bool) bool {
	// A column whose row in the catalog is the same has never had another name.
	lasting := c.before != nil && c.now != nil
	byName = byName || lasting && c.before.Version == c.now.Version
	typed, named := false, !byName
	for _, known := range []*column{c.before, c.now} {
		if known != nil {
			typed, named = typed || known.Type == sent.DataType && (lasting || known.Modifier == sent.TypeModifier), named || known.Name == sent.Name
		}
	}
	return typed && named || c.before == nil && c.now == nil
}

// candidates lists the attributes in the order in which messages have them.
func (t *reviewed) candidates() (all []candidate) {
	last := max(t.now.Slots, t.before.Columns[len(t.before.Columns)-1].Number, t.now.Columns[len(t.now.Columns)-1].Number)
	for number := 1; number <= last; number++ {
		c := candidate{target: t.now.index(number)}
		if c.target >= 0 {
			c.now = &t.now.Columns[c.target]
		} else if i := slices.IndexFunc(t.retired, func(r column) bool { return r.Number == number }); i >= 0 {
			c.target = len(t.now.Columns) + i
		}
		if i := t.before.index(number); i >= 0 {
			c.before = &t.before.Columns[i]
		}
		if c.before != nil || c.now != nil || t.before.Slots > 0 && number > t.before.Slots {
			all = append(all, c)
		}
	}
	return all
}

// align finds the target of each sent column, or returns nil unless there is exactly one way. A message has no
// column numbers. But it has every column that both fingerprints have, and of the new ones only a first few.
func align(sent []*pglogrepl.RelationMessageColumn, all []candidate, byName bool) []int {
	// completes[i][j] is set if sent[i:] can be found in all[j:].
	completes := make([][]bool, len(sent)+1)
	for i := len(sent); i >= 0; i-- {
		completes[i] = make([]bool, len(all)+1)
		completes[i][len(all)] = i == len(sent)
		for j, c := range slices.Backward(all) {
			mayLack := c.now == nil || i == len(sent) && c.before == nil
			completes[i][j] = mayLack && completes[i][j+1] || i < len(sent) && completes[i+1][j+1] && c.fits(sent[i], byName)
		}
	}
	var targets []int
	reached := make([]bool, len(all)+1)
	reached[0] = true
	for i := range sent {
		var options []int
		next := make([]bool, len(all)+1)
		for j, c := range all {
			if next[j+1] = reached[j] && completes[i+1][j+1] && c.fits(sent[i], byName); next[j+1] {
				options = append(options, c.target)
			}
			reached[j+1] = reached[j+1] || reached[j] && c.now == nil
		}
		if options = slices.Compact(options); len(options) != 1 {
			return nil
		}
		targets, reached = append(targets, options[0]), next
	}
	return targets
}

// targetsOf places the columns of a message from before the review. If their order and types leave a doubt, names
// settle it, provided that each new column is there exactly if it is older than the transaction.
func (t *reviewed) targetsOf(sent []*pglogrepl.RelationMessageColumn, xid uint32) []int {
	all := t.candidates()
	if targets := align(sent, all, false); targets != nil {
		return targets
	}
	targets := align(sent, all, true)
	if slices.ContainsFunc(all, func(c candidate) bool {
		return c.before == nil && c.now != nil && (c.now.Version == xid || slices.Contains(targets, c.target) != precedes(c.now.Version, xid))
	}) {
		return nil
	}
	return targets
}

func (f *fingerprint) hasColumnsOf(message *pglogrepl.RelationMessage) bool {
	return slices.EqualFunc(message.Columns, f.Columns, func(sent *pglogrepl.RelationMessageColumn, c column) bool {
		return candidate{now: &c}.fits(sent, true)
	})
}

// layOut returns nil and a reason if the tuples cannot be read for certain.
func (t *reviewed) layOut(message *pglogrepl.RelationMessage, xid uint32, beforeReview bool) (_ *layout, reason string) {
	var targets []int
	switch {
	case t.now.hasColumnsOf(message) && (!beforeReview || t.before.Slots == t.now.Slots):
		targets = t.now.wholeRow().Key
	case beforeReview:
		targets = t.targetsOf(message.Columns, xid)
	}
	if targets == nil {
		return nil, "Its columns changed in a way that leaves some changes ambiguous."
	}
	// The labels of a plain enum are checked as they are seen.
	if beforeReview && slices.ContainsFunc(t.before.added(t.now), func(c column) bool {
		return c.Spelled != 0 && !c.Resolved.Enum && !precedes(c.Spelled, xid) && slices.Contains(targets, t.now.index(c.Number))
	}) {
		return nil, "The type of a new column may have changed after it was written."
	}
	l := &layout{fields: slices.Repeat([]int{-1}, len(t.now.Columns)+len(t.retired)), width: len(targets)}
	var key []int
	for i, target := range targets {
		if target >= 0 {
			l.fields[target] = i
		}
		if message.Columns[i].Flags&1 != 0 {
			key = append(key, target)
		}
	}
	switch full := message.ReplicaIdentity == 'f'; {
	// The flags of a root say nothing about its leaves.
	case t.now.Partitioned, key == nil && t.now.Whole, t.now.Key == nil && t.before.Key == nil && !full:
		l.identity = t.now.Identity
	// FULL flags every column. The primary key serves only if it has held all along.
	case full && t.now.Key != nil && (!beforeReview || t.before.hasKeyOf(t.now)):
		l.identity = t.now.Identity
	case full:
		l.identity = t.now.wholeRow()
	case slices.ContainsFunc(key, func(target int) bool { return target < 0 || target >= len(t.now.Columns) }):
		return nil, "A column of its key was dropped."
	default:
		l.identity = t.now.keyOf(key)
	}
	// Rows that differ only in a column that is kept must still be told apart.
	for column := len(t.now.Columns); column < len(l.fields) && l.identity.Whole; column++ {
		if l.fields[column] >= 0 {
			l.identity.Key = append(slices.Clip(l.identity.Key), column)
		}
	}
	return l, ""
}

func sameIdentity(a, b source.Identity) bool { return a.Whole == b.Whole && slices.Equal(a.Key, b.Key) }
