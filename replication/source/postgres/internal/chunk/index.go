package chunk

import (
	"context"
	"fmt"
	"slices"

	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/quote"
)

// keyIndex is what is known of the index on a table's key.
type keyIndex struct {
	// key has an operand for each column of the table's key, whether there is an index or not.
	key []operand
	// order is empty if there is no index to walk.
	order ordering
}

// indexQuery describes the columns of the B-tree on a table's key. It takes the table's OID and the key's attribute
// numbers. The operators are looked up, since those of an extension's type are not on the search path.
const indexQuery = `
WITH RECURSIVE chosen AS (
	SELECT i.* FROM pg_index i JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam,
		CAST(%[2]s AS int4[]) wanted, CAST((indkey::int2[])[0:indnkeyatts - 1] AS int4[]) indexed
	WHERE indrelid = %[1]d AND amname = 'btree' AND indisvalid AND indisunique AND indpred IS NULL
		AND wanted @> indexed AND wanted <@ indexed
	ORDER BY indisprimary DESC, indisreplident DESC, indexrelid LIMIT 1
), columns AS (
	SELECT c.*, atttypid, attcollation
	FROM chosen, unnest(indkey::int2[], indclass::oid[], indcollation::oid[], indoption::int2[])
		WITH ORDINALITY c (number, class, collated, options, n), pg_attribute
	WHERE n <= indnkeyatts AND attrelid = indrelid AND attnum = number
), types (n, type) AS (
	SELECT n, atttypid FROM columns
	UNION ALL
	SELECT n, typbasetype FROM types JOIN pg_type ON oid = type AND typtype = 'd'
)
SELECT json_agg(json_build_object(
	'number', number, 'options', options, 'ownCollation', collated = attcollation,
	'type', CASE WHEN has_schema_privilege(typnamespace, 'USAGE') THEN format_type(t.oid, -1) END,
	'isDomain', t.oid <> atttypid, 'isComposite', typtype = 'c', 'hasArrays', typarray <> 0,
	'operators', (
		SELECT json_agg(format('OPERATOR(%%s.%%s)', oprnamespace::regnamespace, oprname) ORDER BY amopstrategy)
		FROM pg_opclass class JOIN pg_amop ON amopfamily = opcfamily JOIN pg_operator o ON o.oid = amopopr
		WHERE class.oid = columns.class AND amoplefttype = opcintype AND amoprighttype = opcintype
			AND has_schema_privilege(oprnamespace, 'USAGE'))) ORDER BY n)
FROM columns JOIN types USING (n) JOIN pg_type t ON t.oid = type AND typtype <> 'd'`

// indexColumn is a row of indexQuery.
type indexColumn struct {
	Number  int
	Options int
	// OwnCollation is set if the index has the column's collation.
	OwnCollation bool
	// Type is the one beneath any domain, or "" if the role cannot name it.
	Type                             string
	IsDomain, IsComposite, HasArrays bool
	// Operators are those that the role can name, in the order of a B-tree's five strategies.
	Operators []string
}

// The options of an index column in which it has the order of its operators, or just the opposite.
const ascendingNullsLast, descendingNullsFirst = 0, 3

// operand compares the column in the way that the index serves. It fails if the role cannot spell that.
func (c indexColumn) operand(column fingerprint.Column) (_ operand, ok bool) {
	o := newOperand(column)
	needsType := c.IsComposite || c.IsDomain && column.Resolved.Enum
	if len(c.Operators) != 5 || !c.OwnCollation || needsType && c.Type == "" {
		return o, false
	}
	o.sql = quote.Name(column.Name)
	o.hasArrays = c.HasArrays
	o.operators = operators{
		less:    c.Operators[0],
		atMost:  c.Operators[1],
		equal:   c.Operators[2],
		greater: c.Operators[4],
	}
	if c.Type != "" {
		o.cast = "::" + c.Type
	}
	if c.IsDomain {
		o.sql += o.cast
	}
	return o, true
}

func newKeyIndex(table *fingerprint.Table, columns []indexColumn) *keyIndex {
	index := &keyIndex{}
	for _, i := range table.Key {
		index.key = append(index.key, newOperand(table.Columns[i]))
	}
	for n, c := range columns {
		i := table.Index(c.Number)
		o, ok := c.operand(table.Columns[i])
		index.key[slices.Index(table.Key, i)] = o
		// A comparison of rows has one operator for all columns, and the index serves it in one direction.
		isPlain := c.Options == ascendingNullsLast || c.Options == descendingNullsFirst
		continues := n == len(index.order) && c.Options == columns[0].Options &&
			(n == 0 || o.operators == index.order[0].operators)
		if ok && isPlain && continues {
			index.order = append(index.order, o)
		}
	}
	return index
}

func (r *reader) keyIndex(ctx context.Context) (*keyIndex, error) {
	if known := r.index.Load(); known != nil {
		return known, nil
	}
	table := r.table.Now
	var columns []indexColumn
	if len(table.Key) > 0 && !table.Whole {
		var numbers []uint32
		for _, i := range table.Key {
			numbers = append(numbers, uint32(table.Columns[i].Number))
		}
		if err := r.pool.Query(ctx, &columns, fmt.Sprintf(indexQuery, table.OID, quote.OIDs(numbers))); err != nil {
			return nil, err
		}
	}
	index := newKeyIndex(table, columns)
	r.index.Store(index)
	return index, nil
}
