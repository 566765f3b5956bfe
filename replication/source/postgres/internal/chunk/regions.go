package chunk

import (
	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/fingerprint"
)

// regionsCondition returns the condition for the rows in any of some regions, or "" if there are none. It compares
// columns with constants, so that Postgres can prune partitions.
func regionsCondition(table *fingerprint.Table, regions []source.Region) (string, error) {
	if len(regions) == 0 {
		return "", nil
	}
	var alternatives []string
	for _, region := range regions {
		var terms []string
		for _, condition := range region {
			i := table.Index(condition.Column)
			if i < 0 {
				return "", source.ErrSnapshotOutdated
			}
			terms = append(terms, newOperand(table.Columns[i]).meets(condition))
		}
		alternatives = append(alternatives, allOf(terms...))
	}
	return anyOf(alternatives...), nil
}

func (o operand) meets(condition source.Condition) string {
	if len(condition.In) > 0 {
		return o.isIn(condition.In)
	}
	terms := []string{o.sql + " IS NOT NULL"}
	if condition.From != nil {
		terms = append(terms, o.sql+" >= "+o.limit(condition.From))
	}
	if condition.To != nil {
		terms = append(terms, o.sql+" < "+o.limit(condition.To))
	}
	return allOf(terms...)
}

// limit leaves an integer unquoted, since it may be beyond the range of a smallint.
func (o operand) limit(cell row.Cell) string {
	if o.isInteger() {
		return o.format(cell)
	}
	return o.literal(o.format(cell))
}

func (o operand) isIn(cells []row.Cell) string {
	var texts []string
	var isNull string
	for _, cell := range cells {
		if cell.IsNull() {
			isNull = o.sql + " IS NULL"
		} else {
			texts = append(texts, o.format(cell))
		}
	}
	isListed := o.isAnyOf(texts)
	// Postgres holds some strings equal whose bytes differ, as under a collation that ignores case.
	if o.codec.Type.Kind == row.String {
		isListed = allOf(isListed, o.asText().isAnyOf(texts))
	}
	return anyOf(isListed, isNull)
}
