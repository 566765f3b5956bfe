package fingerprint

import (
	"slices"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
)

// identityOf prefers a key to the whole row. Under a root it is the leaves that decide what a change carries.
func (t *Table) identityOf(r catalog.Relation) source.Identity {
	key := slices.Sorted(slices.Values(r.Key))
	if r.Deferrable {
		key = nil
	}
	full := r.FullIdentity || r.Deferrable
	unique := true
	leafKeys, leafFull := r.LeafKeys()
	if len(leafKeys) == 1 {
		unique = slices.Equal(key, leafKeys[0])
		key = leafKeys[0]
	} else {
		full = len(leafKeys) == 0 && (full || leafFull)
	}
	var indexes []int
	for _, number := range key {
		indexes = append(indexes, t.Index(number))
	}
	switch {
	case indexes != nil && !slices.Contains(indexes, -1):
		identity := t.KeyOf(indexes)
		identity.Ambiguous = identity.Ambiguous || !unique
		identity.Loose = !unique
		return identity
	case full && indexes == nil:
		return t.WholeRow()
	default:
		return source.Identity{} // a part of a key identifies nothing
	}
}

// KeyOf returns the identity by some columns. It is ambiguous if two of its values may be adjusted to one.
func (t *Table) KeyOf(indexes []int) source.Identity {
	ambiguous := slices.ContainsFunc(indexes, func(i int) bool { return !t.Columns[i].Stored().CanIdentify() })
	return source.Identity{Key: indexes, Ambiguous: ambiguous}
}

// WholeRow returns the identity by all columns.
func (t *Table) WholeRow() source.Identity {
	identity := source.Identity{Whole: true}
	for i := range t.Columns {
		identity.Key = append(identity.Key, i)
	}
	return identity
}

// HasKeyOf reports whether a later fingerprint has the same identity, under the same constraint.
func (t *Table) HasKeyOf(now *Table) bool {
	sameColumns := slices.EqualFunc(t.Key, now.Key, func(i, j int) bool {
		return t.Columns[i].Number == now.Columns[j].Number
	})
	sameKey := sameColumns && t.Ambiguous == now.Ambiguous
	return t.Whole == now.Whole && t.Constraint == now.Constraint && (t.Whole || sameKey)
}
