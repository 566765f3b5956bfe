package chunk

import (
	"context"
	"strings"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/scan"
)

// One query names up to maxKeyCells values, or little more than maxKeyBytes. Beyond range_optimizer_max_mem_size, the
// server would scan the table, and MariaDB makes a subquery of a list of a thousand.
const (
	maxKeyCells = 900
	maxKeyBytes = 256 << 10
)

// ReadKeys leaves out all rows of a table that has no key, and so no index to find them by.
func (r *reader) ReadKeys(ctx context.Context, keys []row.Row, emit func(source.Change) error) error {
	if r.table.Shape.Whole {
		return nil
	}
	rows, err := scan.New(ctx, r.plan, r.table, scan.AllColumns(r.table))
	if err != nil {
		return err
	}
	for len(keys) > 0 {
		err := r.withTable(ctx, func(ctx context.Context, t *lockedTable) error {
			var condition string
			condition, keys = t.hasKeys(r.table.Shape, keys)
			return rows.Run(ctx, t.conn, t.from()+t.index+" WHERE "+condition, emit)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// hasKeys returns the condition for as many keys as fit into one query, and the other keys.
func (d *definition) hasKeys(shape source.Table, keys []row.Row) (condition string, rest []row.Row) {
	var choices []string
	size := 0
	for len(keys) > 0 && size < maxKeyBytes && len(choices)*len(shape.Key) < maxKeyCells {
		if choice, found := d.nameKey(shape, keys[0]); found {
			choices = append(choices, choice)
			size += len(choice)
		}
		keys = keys[1:]
	}
	switch {
	case len(choices) == 0:
		return "FALSE", keys
	case d.listsKeys():
		return client.QuoteName(d.Columns[d.Key[0]].Name) + " IN (" + strings.Join(choices, ",") + ")", keys
	default:
		return strings.Join(choices, " OR "), keys
	}
}

// listsKeys reports whether keys can be named with IN, for which MariaDB uses no index on a BIT.
func (d *definition) listsKeys() bool {
	return len(d.Key) == 1 && d.Columns[d.Key[0]].Type.Name != "bit"
}

// nameKey returns a key's literal if keys are listed, and otherwise its condition.
func (d *definition) nameKey(shape source.Table, key row.Row) (_ string, found bool) {
	var equalities []string
	for i, cell := range key.Cells(nil) {
		c := d.Column(shape.ColumnIDs[shape.Key[i]])
		literal, found := c.Type.CellToSQL(cell, d.collations[c.Name])
		if !found || d.listsKeys() {
			return literal, found
		}
		equalities = append(equalities, client.QuoteName(c.Name)+"="+literal)
	}
	return strings.Join(equalities, " AND "), true
}
