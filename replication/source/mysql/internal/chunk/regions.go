package chunk

import (
	"fmt"
	"strings"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
)

// inRegions returns the condition for the rows whose stored values are in any of some regions. It is one by which the
// server can leave out partitions.
func (d *definition) inRegions(regions []source.Region) (string, error) {
	var choices []string
	for _, region := range regions {
		all := []string{"TRUE"}
		for _, condition := range region {
			c := d.Column(condition.Column)
			if c == nil {
				return "", source.ErrSnapshotOutdated
			}
			sql, err := d.meets(c, condition)
			if err != nil {
				return "", err
			}
			all = append(all, sql)
		}
		choices = append(choices, strings.Join(all, " AND "))
	}
	return "(" + strings.Join(choices, " OR ") + ")", nil
}

func (d *definition) meets(c *catalog.Column, condition source.Condition) (string, error) {
	if len(condition.In) > 0 {
		return d.isAnyOf(c, condition.In)
	}
	all := []string{"NOT " + storedAsNull(c)}
	for i, limit := range []row.Cell{condition.From, condition.To} {
		if limit == nil {
			continue
		}
		literal, err := d.regionLiteral(c, limit)
		if err != nil {
			return "", err
		}
		all = append(all, client.QuoteName(c.Name)+[]string{" >= ", " < "}[i]+literal)
	}
	return strings.Join(all, " AND "), nil
}

func (d *definition) isAnyOf(c *catalog.Column, cells []row.Cell) (string, error) {
	name := client.QuoteName(c.Name)
	var choices []string
	for _, cell := range cells {
		if cell.IsNull() {
			choices = append(choices, storedAsNull(c))
			continue
		}
		literal, err := d.regionLiteral(c, cell)
		if err != nil {
			return "", err
		}
		choice := name + " = " + literal
		// A collation takes other texts for equal too.
		if c.Type.Charset != "" {
			choice += fmt.Sprintf(" AND CAST(CONVERT(%s USING utf8mb4) AS BINARY) = _binary x'%x'", name, cell.Value())
		}
		choices = append(choices, choice)
	}
	return "(" + strings.Join(choices, " OR ") + ")", nil
}

func (d *definition) regionLiteral(c *catalog.Column, cell row.Cell) (string, error) {
	literal, found := c.Type.CellToSQL(cell, d.collations[c.Name])
	if !found {
		return "", fmt.Errorf("column %q of table %q cannot be compared with a partition's bound", c.Name, d.Name)
	}
	return literal, nil
}

// storedAsNull holds for a date that does not exist too.
func storedAsNull(c *catalog.Column) string {
	name := client.QuoteName(c.Name)
	if c.Type.HasDate() {
		return fmt.Sprintf("IFNULL(DAY(%s) NOT BETWEEN 1 AND DAY(LAST_DAY(%[1]s)), TRUE)", name)
	}
	return "(" + name + " IS NULL)"
}
