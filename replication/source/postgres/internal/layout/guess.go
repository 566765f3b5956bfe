package layout

import (
	"slices"

	"github.com/jackc/pglogrepl"

	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/wal"
)

// Guess returns the most likely layout of a message from before the review, for a table in doubt. The message may be of
// another table that has had the name, and a field may have another type than its column. The Identity is that of the
// message's key, as far as the table still has its columns.
func Guess(t fingerprint.Transition, m Message) *Layout {
	var targets []int
	if !t.IsReplaced() && m.RelationID == t.Now.OID && len(t.Before.Columns) > 0 && len(t.Now.Columns) > 0 {
		targets = findTargets(t, m)
	}
	if targets == nil {
		for _, sent := range m.Columns {
			targets = append(targets, targetByName(t, sent, m))
		}
	}
	live := len(t.Now.Columns)
	l := &Layout{Fields: slices.Repeat([]int{-1}, live+len(t.Retired)), Width: len(targets)}
	var key []int
	for field, target := range targets {
		if target < 0 || l.Fields[target] >= 0 {
			continue
		}
		l.Fields[target] = field
		if target >= live {
			continue
		}
		if twin := retiredTwin(t, target, m.Columns[field]); twin >= 0 {
			l.Fields[live+twin] = field
		}
		if m.Columns[field].Flags&keyFlag != 0 {
			key = append(key, target)
		}
	}
	slices.Sort(key)
	l.Identity = t.Now.KeyOf(key)
	return l
}

// targetByName returns the column, retired ones included, that has had the name of a field, or -1.
func targetByName(t fingerprint.Transition, sent *pglogrepl.RelationMessageColumn, m Message) int {
	retiredAs := func(old fingerprint.Column) int {
		i := slices.IndexFunc(t.Retired, func(c fingerprint.Column) bool { return c.Number == old.Number })
		if i < 0 {
			return -1
		}
		return len(t.Now.Columns) + i
	}
	now := t.Now.Named(sent.Name)
	before := t.Before.Named(sent.Name)
	if before < 0 {
		return now
	}
	old := t.Before.Columns[before]
	switch {
	case now >= 0 && (t.IsReplaced() || !meansOlder(old, t.Now.Columns[now], sent, m.XID)):
		return now
	case t.Successor(old) >= 0:
		return t.Successor(old)
	default:
		return retiredAs(old)
	}
}

// meansOlder chooses between two columns that have had one name: by the type, or else by the transaction.
func meansOlder(older, newer fingerprint.Column, sent *pglogrepl.RelationMessageColumn, xid uint32) bool {
	if isOlder := HasType(older, sent); isOlder != HasType(newer, sent) {
		return isOlder
	}
	return wal.Precedes(xid, newer.Version)
}

// retiredTwin returns the index among the retired columns of one that a column was, if a field has its type, or -1.
func retiredTwin(t fingerprint.Transition, column int, sent *pglogrepl.RelationMessageColumn) int {
	return slices.IndexFunc(t.Retired, func(old fingerprint.Column) bool {
		return t.Successor(old) == column && HasType(old, sent)
	})
}

// HasType reports whether a field has just the type of a column.
func HasType(c fingerprint.Column, sent *pglogrepl.RelationMessageColumn) bool {
	return c.Type == sent.DataType && c.Modifier == sent.TypeModifier
}
