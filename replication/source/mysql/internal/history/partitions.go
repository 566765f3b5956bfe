package history

import (
	"slices"
	"strings"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/statement"
)

const partitionsReason = "A partition was dropped, truncated or exchanged."

// Removal is a statement's taking all the rows out of one partition.
type Removal struct {
	catalog.Scope
	At   source.Position
	Verb statement.PartitionVerb
}

// partitions follows a table's partitions by their names. Only the fingerprint has bounds, so those of a partition that
// a statement has made are "".
type partitions struct {
	list []catalog.Partition
	// lost is set once the list is no longer known.
	lost     bool
	removals []Removal
}

func (p *partitions) index(name string) int {
	return slices.IndexFunc(p.list, func(other catalog.Partition) bool { return strings.EqualFold(other.Name, name) })
}

// apply reports false if the edit has changed rows of which the scope is not known.
func (p *partitions) apply(edit statement.PartitionEdit, at source.Position, before *catalog.Fingerprint) bool {
	var numbers []int
	for _, name := range edit.Names {
		numbers = append(numbers, p.index(name))
	}
	if edit.Verb == statement.TruncatePartitions && edit.Names == nil {
		for number := range p.list {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	isUnknown := slices.Contains(numbers, -1) || len(numbers) == 0 && edit.Verb != statement.AddPartitions
	p.lost = p.lost || edit.Verb == statement.Repartition || isUnknown
	if p.lost {
		return !edit.ChangesRows()
	}
	isKnown := !edit.ChangesRows() || p.remove(numbers, edit.Verb, at, before)

	place := len(p.list)
	if edit.Verb == statement.DropPartitions || edit.Verb == statement.ReorganizePartitions {
		for _, number := range slices.Backward(numbers) {
			p.list = slices.Delete(p.list, number, number+1)
			place = number
		}
	}
	for i, name := range edit.Added {
		p.list = slices.Insert(p.list, place+i, catalog.Partition{Name: name})
	}
	return isKnown
}

func (p *partitions) remove(
	numbers []int, verb statement.PartitionVerb, at source.Position, before *catalog.Fingerprint,
) (isKnown bool) {
	for _, number := range numbers {
		scope, known := before.Scope(p.list, number)
		if !known {
			return false
		}
		p.removals = append(p.removals, Removal{Scope: scope, At: at, Verb: verb})
	}
	return true
}

// leadTo reports whether the statements explain the partitions that the catalog has now.
func (p *partitions) leadTo(before, now catalog.Partitioning) bool {
	agree := func(followed, found catalog.Partition) bool {
		return strings.EqualFold(followed.Name, found.Name) && (followed.Bound == "" || followed.Bound == found.Bound)
	}
	return !p.lost && before.Method == now.Method && before.Expression == now.Expression &&
		slices.EqualFunc(p.list, now.Partitions, agree)
}

// Removals returns those that the log has, in its order.
func (h *History) Removals() []Removal { return h.partitions.removals }

// HasUnloggedPartitions reports whether the partitions have changed in another way than the log says.
func (h *History) HasUnloggedPartitions(now *catalog.Fingerprint) bool {
	// A fingerprint from before Serac kept partitions lacks the time of creation too.
	return h.Before.Created != "" && !h.partitions.lost && !h.partitions.leadTo(h.Before.Partitioning, now.Partitioning)
}

// partitionDifference makes sure that the scopes of the removals are right, and hold for the present cells.
func (h *History) partitionDifference(now *catalog.Fingerprint) string {
	for _, removal := range h.partitions.removals {
		id := removal.Conditions[0].Column
		column := now.Column(id)
		isSameColumn := column != nil && column.Type == h.Before.Column(id).Type
		mayBringOthers := isSameColumn && removal.Verb == statement.ExchangePartition && now.MayHideDates(id)
		if !isSameColumn || mayBringOthers || !h.partitions.leadTo(h.Before.Partitioning, now.Partitioning) {
			return partitionsReason
		}
	}
	return ""
}
