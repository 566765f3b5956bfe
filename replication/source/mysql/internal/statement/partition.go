package statement

import "slices"

// PartitionEdit is what a statement does to a table's partitions.
type PartitionEdit struct {
	Verb PartitionVerb
	// Names are those that it works on, and Added those that it makes. TRUNCATE PARTITION ALL has no names.
	Names, Added []string
}

// PartitionVerb is a kind of PartitionEdit.
type PartitionVerb int

// The verbs.
const (
	// KeepPartitions is that of any other statement.
	KeepPartitions PartitionVerb = iota
	// Repartition divides the same rows in a way that the edit does not say.
	Repartition
	// AddPartitions puts Added at the end, and ReorganizePartitions in the place of Names. Both keep the rows.
	AddPartitions
	ReorganizePartitions
	DropPartitions
	TruncatePartitions
	ExchangePartition
)

// ChangesRows reports whether rows leave or join the table, of which the log has no events.
func (e PartitionEdit) ChangesRows() bool { return e.Verb >= DropPartitions }

// cutPartitionRows splits off a clause that drops, truncates or exchanges partitions. Such a clause comes last, and has
// commas of its own. One that may have put rows outside of their partition's bounds is left where it is.
func cutPartitionRows(clauses []tokens) (others []tokens, _ PartitionEdit) {
	for i, clause := range clauses {
		var edit PartitionEdit
		switch {
		case clause.take("TRUNCATE PARTITION ALL"):
			return clauses[:i], PartitionEdit{Verb: TruncatePartitions}
		case clause.take("TRUNCATE PARTITION"):
			edit.Verb = TruncatePartitions
		case clause.take("DROP PARTITION"):
			clause.take("IF EXISTS")
			edit.Verb = DropPartitions
		case clause.take("EXCHANGE PARTITION") && !clause.has("WITHOUT VALIDATION") && i == len(clauses)-1:
			return clauses[:i], PartitionEdit{Verb: ExchangePartition, Names: []string{clause.next()}}
		default:
			continue
		}
		for _, name := range slices.Concat([]tokens{clause}, clauses[i+1:]) {
			if len(name) != 1 {
				return clauses, PartitionEdit{}
			}
			edit.Names = append(edit.Names, name.next())
		}
		return clauses[:i], edit
	}
	return clauses, PartitionEdit{}
}

// partitionBounds reads what a statement that keeps all rows does to the bounds of the partitions.
func partitionBounds(ts tokens) PartitionEdit {
	if ts.has("PARTITION BY", "REMOVE PARTITIONING", "COALESCE PARTITION") {
		return PartitionEdit{Verb: Repartition}
	}
	if rest, found := ts.after("ADD PARTITION"); found {
		return PartitionEdit{Verb: AddPartitions}.withDefinitions(rest)
	}
	rest, found := ts.after("REORGANIZE PARTITION")
	if !found {
		return PartitionEdit{}
	}
	edit := PartitionEdit{Verb: ReorganizePartitions}
	rest.takeAny("NO_WRITE_TO_BINLOG", "LOCAL")
	for len(rest) > 0 && !rest.take("INTO") {
		edit.Names = append(edit.Names, rest.next())
		rest.take(",")
	}
	return edit.withDefinitions(rest)
}

// withDefinitions fills in Added from a list in parentheses.
func (e PartitionEdit) withDefinitions(list tokens) PartitionEdit {
	if !list.take("(") {
		return PartitionEdit{Verb: Repartition}
	}
	for _, definition := range list.split() {
		definition.take("PARTITION")
		e.Added = append(e.Added, definition.next())
	}
	return e
}
