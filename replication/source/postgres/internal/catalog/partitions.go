package catalog

import (
	"context"
	"fmt"
	"slices"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/quote"
)

// Partition is a table under a partitioned one. It is part of a stored fingerprint, since Postgres sends nothing when
// a partition of a root that is published as a whole is attached, detached or truncated.
type Partition struct {
	// AttachedBy is the xmin of its row in pg_inherits.
	AttachedBy string `json:"tie"`
	Leaf       bool   `json:"leaf,omitempty"`
	// Unlogged is set if its rows are not in the WAL, which holds for a foreign table too.
	Unlogged bool `json:"silent,omitempty"`
	// JoinedEmpty is set if it was created as a partition, or was still empty when it was first seen.
	JoinedEmpty bool `json:"born,omitempty"`
	Storage
	// Version is the xmin of its row in pg_class, and ColumnVersions has those of its attributes.
	Version        uint32 `json:"version"`
	ColumnVersions string `json:"column_versions"`
	// HasMissing names the columns that have Attribute.HasMissing.
	HasMissing []string `json:"filled,omitempty"`
	// Its replica identity is Full, or the columns that Key names, or nothing.
	Full bool     `json:"full,omitempty"`
	Key  []string `json:"key,omitempty"`
	// Region has all rows that a leaf can hold. It has no others if Exact is set. Package fingerprint fills in both.
	Region source.Region `json:"region,omitempty"`
	Exact  bool          `json:"exact,omitempty"`
	// Empty is set if a leaf that is new, or has a new file, was found without pages.
	Empty bool `json:"-"`
}

// Place is where a partition is in its tree.
type Place struct {
	Parent uint32
	// Bound is as Postgres prints it.
	Bound string
	// Column names the parent's partition key. It is "" unless that is one column, compared in its type's usual way.
	Column string
	// Detaching is set between the two steps of a DETACH CONCURRENTLY, of this partition or of one above it.
	Detaching bool
}

// LeafKeys returns the different keys by which the leaves name their rows, and whether any sends whole rows.
func (r Relation) LeafKeys() (keys [][]int, full bool) {
	for _, p := range r.Partitions {
		if !p.Leaf {
			continue
		}
		var key []int
		for _, a := range r.Attributes {
			if slices.Contains(p.Key, a.Name) {
				key = append(key, a.Number)
			}
		}
		if key != nil && !slices.ContainsFunc(keys, func(other []int) bool { return slices.Equal(key, other) }) {
			keys = append(keys, key)
		}
		full = full || p.Full
	}
	return keys, full
}

// HasMissing reports whether an attribute has Attribute.HasMissing in the table or in any of its partitions.
func (r Relation) HasMissing(a Attribute) bool {
	for _, p := range r.Partitions {
		if slices.Contains(p.HasMissing, a.Name) {
			return true
		}
	}
	return a.HasMissing
}

// emptyTablesQuery returns the file of each table that has no pages. It asks for that last, so that a TRUNCATE since
// the reading of the catalogs shows.
const emptyTablesQuery = `SET LOCAL lock_timeout = '1s';
	SELECT json_object_agg(oid, pg_relation_filenode(oid)::int8) FROM unnest(%s) oid WHERE pg_relation_size(oid) = 0`

// MarkEmptyPartitions finds the leaves of known tables that are new or have a new file, and have no pages. Asking needs
// a lock, and marks nothing if that is held for long.
func (r Reader) MarkEmptyPartitions(ctx context.Context, read Catalog) error {
	var changed []uint32
	for _, root := range read.Relations {
		known, isKnown := r.Known[root.OID]
		for oid, p := range root.Partitions {
			if isKnown && p.Leaf && known.Partitions[oid].File != p.File && !root.Places[oid].Detaching {
				changed = append(changed, oid)
			}
		}
	}
	if changed == nil {
		return nil
	}
	var emptyFiles map[uint32]uint32
	err := r.Conn.Query(ctx, &emptyFiles, fmt.Sprintf(emptyTablesQuery, quote.OIDs(changed)))
	if err != nil && !client.HasCode(err, pgerror.LockNotAvailable) {
		return err
	}
	for _, root := range read.Relations {
		for oid, file := range emptyFiles {
			if p, has := root.Partitions[oid]; has && p.File == file {
				p.Empty = true
				p.JoinedEmpty = p.JoinedEmpty || r.Known[root.OID].Partitions[oid].AttachedBy == ""
				root.Partitions[oid] = p
			}
		}
	}
	return nil
}
