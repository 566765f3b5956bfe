package catalog

import (
	"context"
	"fmt"
	"slices"

	"serac/internal/pgerror"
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

const emptyTablesQuery = `SET LOCAL lock_timeout = '1s';
	SELECT json_agg(oid::int8) FROM unnest(%s) oid WHERE pg_relation_size(oid) = 0`

// MarkEmptyPartitions sets JoinedEmpty in the leaves that have been attached to some tables, and have no pages. It
// takes the partitions that each table had before. Asking needs a lock, and marks nothing if that is held for long.
func (c Catalog) MarkEmptyPartitions(
	ctx context.Context, conn *client.Conn, before map[uint32]map[uint32]Partition,
) error {
	var attached []uint32
	for _, r := range c.Relations {
		earlier, isKnown := before[r.OID]
		for oid, p := range r.Partitions {
			if isKnown && p.Leaf && !p.JoinedEmpty && earlier[oid].AttachedBy == "" {
				attached = append(attached, oid)
			}
		}
	}
	if attached == nil {
		return nil
	}
	var empty []uint32
	err := conn.Query(ctx, &empty, fmt.Sprintf(emptyTablesQuery, quote.OIDs(attached)))
	if err != nil && !client.HasCode(err, pgerror.LockNotAvailable) {
		return err
	}
	for _, r := range c.Relations {
		for _, oid := range empty {
			if p, has := r.Partitions[oid]; has {
				p.JoinedEmpty = true
				r.Partitions[oid] = p
			}
		}
	}
	return nil
}
