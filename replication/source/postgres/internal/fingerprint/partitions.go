package fingerprint

import (
	"cmp"
	"maps"
	"slices"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
)

const (
	partitionAttached  = "A partition was attached."
	partitionGone      = "A partition was detached or dropped."
	partitionTruncated = "A partition may have been truncated by itself."
	partitionRewritten = "A partition was rewritten, which may have changed its values."
)

// partitionChanges is what may have changed the rows under a root without a trace in the stream.
type partitionChanges struct {
	before, now *Table
	// keepsRows is set if truncates are withheld. Whoever does that wants the rows to outlast their partitions.
	keepsRows bool

	// alteration is a sentence on the first change that has a region, and unbounded on the first that has none.
	alteration, unbounded string
	emptied, refilled     []source.Region
	// rewritten is set if a leaf has been rewritten in a way that may have to do with the root's columns.
	rewritten bool
	// truncatedBy is set if a TRUNCATE of the root by that transaction would explain all new files.
	truncatedBy uint32
	// mayHideLoad is set if one of those files may also be from a time as UNLOGGED.
	mayHideLoad bool
}

func comparePartitions(before, now *Table) partitionChanges {
	c := partitionChanges{before: before, now: now, keepsRows: !now.Routes.Publishes(catalog.Truncate)}
	hasNewColumns := len(now.ColumnsNotIn(before)) > 0
	columnsChanged := len(changedColumns(before, now)) > 0
	var withNewFile []catalog.Partition
	allHaveNewFiles := true
	for _, oid := range leavesOf(now.Partitions) {
		p := now.Partitions[oid]
		old, known := before.Partitions[oid]
		if !known {
			old.File = oid // a table's first file has the number of its OID
		}
		switch {
		case wasAttached(before, now, oid):
			c.refill(p, partitionAttached)
		case old.File == p.File:
			allHaveNewFiles = allHaveNewFiles && !known
		case known && mayBeRewritten(old.Storage, p.Storage, old.ColumnVersions == p.ColumnVersions):
			if c.keepsRows || columnsChanged {
				c.rewritten = true
			} else {
				c.refill(p, partitionRewritten)
			}
		case c.keepsRows:
			c.rewritten = c.rewritten || !known || hasNewColumns
		default:
			withNewFile = append(withNewFile, p)
		}
	}
	c.addNewFiles(withNewFile, allHaveNewFiles)
	if !c.keepsRows {
		c.addDeparted()
	}
	return c
}

func leavesOf(partitions map[uint32]catalog.Partition) []uint32 {
	oids := slices.Sorted(maps.Keys(partitions))
	return slices.DeleteFunc(oids, func(oid uint32) bool { return !partitions[oid].Leaf })
}

// wasAttached reports whether a present partition, or one above it, has come with rows that the stream does not show.
func wasAttached(before, now *Table, oid uint32) bool {
	p, isPartition := now.Partitions[oid]
	if !isPartition {
		return false
	}
	old, known := before.Partitions[oid]
	return !known && !p.JoinedEmpty || known && old.AttachedBy != p.AttachedBy ||
		wasAttached(before, now, now.places[oid].Parent)
}

// HasLeft reports whether a leaf of Before has been detached or dropped, even if it is back.
func (t Transition) HasLeft(leaf uint32) bool {
	_, present := t.Now.Partitions[leaf]
	return t.Before.Partitions[leaf].Leaf && (!present || wasAttached(t.Before, t.Now, leaf))
}

// addNewFiles accounts for leaves that have been truncated, or copied as by VACUUM FULL.
func (c *partitionChanges) addNewFiles(leaves []catalog.Partition, areAll bool) {
	inOneTransaction := !slices.ContainsFunc(leaves, func(p catalog.Partition) bool {
		return p.Version != leaves[0].Version
	})
	for _, p := range leaves {
		switch {
		case areAll && inOneTransaction:
			c.truncatedBy = p.Version
			c.mayHideLoad = c.mayHideLoad || p.Toast == 0 && !p.Empty
		case p.Empty:
			c.add(&c.emptied, p, partitionTruncated)
		default:
			c.refill(p, partitionTruncated)
		}
	}
}

// addDeparted accounts for the regions that leaves have had, and may have no more.
func (c *partitionChanges) addDeparted() {
	for _, oid := range leavesOf(c.before.Partitions) {
		if (Transition{Before: c.before, Now: c.now}).HasLeft(oid) {
			c.vacate(c.before.Partitions[oid])
		}
	}
	// The second step of a DETACH CONCURRENTLY has waited for the last writers.
	for _, oid := range leavesOf(c.before.Detaching) {
		if _, pending := c.now.Detaching[oid]; !pending {
			c.vacate(c.before.Detaching[oid])
		}
	}
}

func (c *partitionChanges) vacate(old catalog.Partition) {
	for _, p := range c.now.Partitions {
		if p.Leaf && c.now.mayOverlap(old.Region, p.Region) {
			c.refill(old, partitionGone)
			return
		}
	}
	c.add(&c.emptied, old, partitionGone)
}

func (c *partitionChanges) refill(p catalog.Partition, alteration string) {
	c.add(&c.refilled, p, alteration)
}

func (c *partitionChanges) add(regions *[]source.Region, p catalog.Partition, alteration string) {
	// The labels in an older bound may have been renamed since.
	isUnsure := func(condition source.Condition) bool {
		i := c.now.Index(condition.Column)
		if i < 0 {
			return true
		}
		enum := c.now.Columns[i].Resolved.OID
		renames, _ := renamesBetween(c.before.Enums[enum], c.now.Enums[enum])
		return len(renames.To) > 0
	}
	if !p.Exact || slices.ContainsFunc(p.Region, isUnsure) {
		c.unbounded = cmp.Or(c.unbounded, alteration)
		return
	}
	c.alteration = cmp.Or(c.alteration, alteration)
	*regions = append(*regions, p.Region)
}
