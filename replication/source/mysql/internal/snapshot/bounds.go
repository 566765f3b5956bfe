package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
)

// strideRows are the most that one query passes over on its way to a bound, so that none reaches its timeout.
const strideRows = 250_000

// hexOfType selects a bound in hex. Only these types compare with a literal in the order in which they sort.
var hexOfType = map[string]string{
	"char": "hex(%s)", "varchar": "hex(%s)", "binary": "hex(%s)", "varbinary": "hex(%s)",
	"date": "hex(concat(%s))", "datetime": "hex(concat(%s))", "timestamp": "hex(concat(%s))", "uuid": "hex(concat(%s))",
}

func leadingColumn(d *catalog.Definition) string { return client.QuoteName(d.Columns[d.Key[0]].Name) }

// rangeConditions returns one condition more than there are bounds. Every row meets exactly one.
func rangeConditions(d *catalog.Definition, bounds []string) []string {
	conditions := []string{"TRUE"}
	for i, bound := range bounds {
		conditions[i] += " AND " + leadingColumn(d) + " < " + bound
		conditions = append(conditions, "TRUE AND "+leadingColumn(d)+" >= "+bound)
	}
	return conditions
}

// findBounds returns rising values of the key's first column, as SQL, that divide about so many rows into parts. It
// returns fewer where it cannot. A long search calls alive now and then.
func findBounds(
	ctx context.Context, conn *client.Conn, d *catalog.Definition, rows int64, parts int, alive func(),
) (bounds []string, _ error) {
	name := leadingColumn(d)
	of := d.Columns[d.Key[0]].Type
	from := " FROM " + catalog.QuoteTable(d.Name) + " FORCE INDEX (" + client.QuoteName(d.KeyName) + ")"
	if of.IsInteger() {
		const ends = "SELECT concat(coalesce(min(%s), 0)), concat(coalesce(max(%[1]s), 0))%s"
		found, err := conn.QueryRow(ctx, fmt.Sprintf(ends, name, from))
		if err != nil {
			return nil, err
		}
		return evenBounds(found[0], found[1], parts), nil
	}

	hex := hexOfType[of.Name]
	charset := cmp.Or(of.Charset, "utf8mb4")
	if of.Charset == "" && strings.HasSuffix(of.Name, "binary") {
		charset = "binary"
	}
	// A key on a prefix of the column gives no order, so the server would sort the whole table.
	const prefixKey = "SHOW INDEX FROM %s WHERE Key_name = %s AND Seq_in_index = 1 AND Sub_part IS NOT NULL"
	prefixes, err := conn.Query(ctx, fmt.Sprintf(prefixKey, catalog.QuoteTable(d.Name), client.QuoteText(d.KeyName)))
	if err != nil || len(prefixes) > 0 || hex == "" || !client.PlainWord.MatchString(charset) {
		return nil, err
	}
	partRows := rows / int64(parts)
	strides := partRows/strideRows + 1
	condition := "TRUE"
	for stride := int64(1); len(bounds) < parts-1; stride++ {
		next := "SELECT " + hex + "%s WHERE %s ORDER BY %[1]s LIMIT 1 OFFSET %[4]d"
		found, err := conn.Query(ctx, fmt.Sprintf(next, name, from, condition, partRows/strides))
		if len(found) == 0 {
			return bounds, err
		}
		alive()
		value := fmt.Sprintf("_%s x'%s'", charset, found[0][0])
		condition = name + " > " + value
		if stride%strides == 0 {
			bounds = append(bounds, value)
		}
	}
	return bounds, nil
}

// evenBounds divides a range of integers, which may be beyond int64.
func evenBounds(least, greatest string, parts int) (bounds []string) {
	bound, _ := new(big.Int).SetString(least, 10)
	step, _ := new(big.Int).SetString(greatest, 10)
	step.Sub(step, bound).Div(step, big.NewInt(int64(parts)))
	for range parts - 1 {
		bounds = append(bounds, bound.Add(bound, step).String())
	}
	return slices.Compact(bounds)
}
