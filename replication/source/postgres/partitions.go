package postgres

import (
	"context"
	"slices"

	"serac/internal/pgerror"
)

// partition is a table under a root that is published as a whole. Postgres sends nothing when one is attached,
// detached or truncated.
type partition struct {
	// Tie is the xmin of its row in pg_inherits.
	Tie  string `json:"tie"`
	Leaf bool   `json:"leaf,omitempty"`
	// Silent is set if its rows are not in the WAL.
	Silent bool `json:"silent,omitempty"`
	// Born is set if it brought no rows: it was created as a partition, or was still empty when it was first seen.
	Born bool `json:"born,omitempty"`
	storage
	// Version is the xmin of its row in pg_class, and ColumnVersions has those of its attributes.
	Version        uint32 `json:"version"`
	ColumnVersions string `json:"column_versions"`
	// Filled names the columns that have attribute.Filled.
	Filled []string `json:"filled,omitempty"`
	// Its replica identity is Full, or the columns that Key names, or nothing.
	Full bool     `json:"full,omitempty"`
	Key  []string `json:"key,omitempty"`
}

// leafKeys returns the different keys by which the leaves name their rows, and whether any sends whole rows.
func (r relation) leafKeys() (keys [][]int, full bool) {
	for _, p := range r.Partitions {
		var key []int
		for _, a := range r.Attributes {
			if slices.Contains(p.Key, a.Name) {
				key = append(key, a.Number)
			}
		}
		if p.Leaf && key != nil && !slices.ContainsFunc(keys, func(other []int) bool { return slices.Equal(key, other) }) {
			keys = append(keys, key)
		}
		full = full || p.Leaf && p.Full
	}
	return keys, full
}

func (r relation) isFilled(a attribute) bool {
	for _, p := range r.Partitions {
		if slices.Contains(p.Filled, a.Name) {
			return true
		}
	}
	return a.Filled
}

// partitionDifference says what may have changed the rows under a root unseen. If only a TRUNCATE of the root by
// a certain transaction would explain the leaves' new files, it returns that transaction.
func (f *fingerprint) partitionDifference(now *fingerprint) (difference string, truncatedBy uint32) {
	// Whoever withholds truncates wants rows to outlast their partitions.
	losesRows := now.Places.publishes('t')
	for oid, p := range now.Partitions {
		before, known := f.Partitions[oid]
		if !known && p.Leaf {
			before.File = oid // as at its birth
		}
		switch {
		case !known && !p.Born, known && before.Tie != p.Tie:
			return "A partition was attached.", 0
		case before.File == p.File:
		case known && before.mayBeRewritten(p.storage, before.ColumnVersions == p.ColumnVersions), !known && !losesRows, len(f.added(now)) > 0 && !losesRows:
			return "A partition was rewritten, which may have changed its values.", 0
		case !losesRows:
		case truncatedBy != 0 && truncatedBy != p.Version:
			return leafTruncated, 0
		default:
			truncatedBy = p.Version
		}
	}
	for oid := range f.Partitions {
		if _, exists := now.Partitions[oid]; !exists && losesRows {
			return "A partition was detached or dropped.", 0
		}
	}
	return "", truncatedBy
}

const leafTruncated = "A partition may have been truncated by itself."

// markEmptyPartitions finds the leaves that were attached since some fingerprints, and have no pages. Asking takes a
// lock, for which it hardly waits.
func markEmptyPartitions(ctx context.Context, conn *connection, before []*fingerprint, now []relation) error {
	known := map[uint32]map[uint32]partition{}
	for _, f := range before {
		known[f.OID] = f.Partitions
	}
	var attached, empty []uint32
	for _, r := range now {
		earlier, followed := known[r.OID]
		for oid, p := range r.Partitions {
			if followed && p.Leaf && !p.Born && earlier[oid].Tie == "" {
				attached = append(attached, oid)
			}
		}
	}
	if attached == nil {
		return nil
	}
	err := conn.query(ctx, &empty, "SET LOCAL lock_timeout = '1s'; SELECT json_agg(oid::int8) FROM unnest("+oidArray(attached)+") oid WHERE pg_relation_size(oid) = 0")
	for _, r := range now {
		for _, oid := range empty {
			if p, has := r.Partitions[oid]; has {
				p.Born = true
				r.Partitions[oid] = p
			}
		}
	}
	if hasCode(err, pgerror.LockNotAvailable) {
		return nil
	}
	return err
}
