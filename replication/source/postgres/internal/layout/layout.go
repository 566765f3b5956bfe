// Package layout works out which column of a table each field of a streamed tuple belongs to.
//
// The catalogs are ahead of the stream, so a Relation message may describe the table as it was some ALTERs ago. It has
// the names and types of the columns, but not their numbers. This package finds the numbers from the fingerprints on
// both sides of the message, or gives up. The table is then in doubt, and a guess has to do.
package layout

import (
	"slices"

	"github.com/jackc/pglogrepl"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/wal"
)

// Layout says how the tuples after a Relation message fill a table's columns.
type Layout struct {
	// Fields has the number of the field for each column, retired ones included, or -1 for NULL.
	Fields []int
	// Width is the number of fields in a tuple.
	Width    int
	Identity source.Identity
}

// Message is a Relation message, and where in the stream it came.
type Message struct {
	*pglogrepl.RelationMessage
	// XID is the transaction of the change that follows it.
	XID uint32
	// BeforeReview is set if that has committed before the review's position.
	BeforeReview bool
}

// New returns nil and a sentence on the reason if the tuples cannot be read for certain.
func New(t fingerprint.Transition, m Message) (_ *Layout, reason string) {
	var targets []int
	switch {
	case hasColumns(m, t.Now) && (!m.BeforeReview || t.Before.LastNumber == t.Now.LastNumber):
		targets = t.Now.WholeRow().Key
	case m.BeforeReview:
		targets = findTargets(t, m)
	}
	if targets == nil {
		return nil, "Its columns changed in a way that leaves some changes ambiguous."
	}
	if m.BeforeReview && hasNewerType(t, m.XID, targets) {
		return nil, "The type of a new column may have changed after it was written."
	}
	l := &Layout{Fields: slices.Repeat([]int{-1}, len(t.Now.Columns)+len(t.Retired)), Width: len(targets)}
	for field, target := range targets {
		if target >= 0 {
			l.Fields[target] = field
		}
	}
	identity, ok := identityOf(t, m, targets)
	if !ok {
		return nil, "A column of its key was dropped."
	}
	// Rows that differ only in a retired column must still be told apart.
	for column := len(t.Now.Columns); column < len(l.Fields) && identity.Whole; column++ {
		if l.Fields[column] >= 0 {
			identity.Key = append(slices.Clip(identity.Key), column)
		}
	}
	l.Identity = identity
	return l, ""
}

// HasIdentity reports whether the tuples name their rows by the same columns as an identity does.
func (l *Layout) HasIdentity(identity source.Identity) bool {
	return l.Identity.Whole == identity.Whole && slices.Equal(l.Identity.Key, identity.Key)
}

// hasColumns reports whether a message has just the columns of a fingerprint, by name and type.
func hasColumns(m Message, table *fingerprint.Table) bool {
	return slices.EqualFunc(m.Columns, table.Columns,
		func(sent *pglogrepl.RelationMessageColumn, c fingerprint.Column) bool {
			return candidate{now: &c}.fits(sent, true)
		})
}

// hasNewerType reports whether a message has a new column whose type has changed since its transaction. A plain enum
// does not count, since its labels are checked as they are seen.
func hasNewerType(t fingerprint.Transition, xid uint32, targets []int) bool {
	return slices.ContainsFunc(t.Now.ColumnsNotIn(t.Before), func(c fingerprint.Column) bool {
		isNewer := c.TypeVersion != 0 && !wal.Precedes(c.TypeVersion, xid)
		return isNewer && !c.Resolved.Enum && slices.Contains(targets, t.Now.Index(c.Number))
	})
}

// keyFlag marks the columns of the replica identity in a message.
const keyFlag = 1

// identityOf returns how the changes after a message name their rows. It fails if a column of their key is gone.
func identityOf(t fingerprint.Transition, m Message, targets []int) (_ source.Identity, ok bool) {
	var key []int
	for field, target := range targets {
		if m.Columns[field].Flags&keyFlag != 0 {
			key = append(key, target)
		}
	}
	full := m.ReplicaIdentity == 'f'
	switch {
	// The flags of a root say nothing about its leaves.
	case t.Now.Partitioned, key == nil && t.Now.Whole, t.Now.Key == nil && t.Before.Key == nil && !full:
		return t.Now.Identity, true
	// FULL flags every column. The primary key serves only if it has held all along.
	case full && t.Now.Key != nil && (!m.BeforeReview || t.Before.HasKeyOf(t.Now)):
		return t.Now.Identity, true
	case full:
		return t.Now.WholeRow(), true
	case slices.ContainsFunc(key, func(target int) bool { return target < 0 || target >= len(t.Now.Columns) }):
		return source.Identity{}, false
	default:
		return t.Now.KeyOf(key), true
	}
}
