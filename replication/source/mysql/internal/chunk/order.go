package chunk

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
)

// order is the first parts of the key, for as long as the server can find a range of them by its index. It may be
// empty.
type order []part

// part is a column of the key.
type part struct {
	*catalog.Column
	id        int
	collation string
	falling   bool
	// prefixed is set if the index has only the start of each value. It then finds ranges, but cannot sort.
	prefixed bool
}

// bound has values of the first parts of an order, as convert.Type.Text gives them.
type bound [][]byte

// readOrder fills in the collations, the index and the order.
func (d *definition) readOrder(ctx context.Context, conn *client.Conn) error {
	const (
		nameColumn, collationColumn                                   = 0, 2
		directionColumn, prefixColumn, methodColumn, visibilityColumn = 5, 7, 10, 13
	)
	columns, err := conn.Query(ctx, "SHOW FULL COLUMNS "+d.from())
	if err != nil {
		return err
	}
	d.collations = map[string]string{}
	for _, c := range columns {
		d.collations[c[nameColumn]] = c[collationColumn]
	}
	if d.Key == nil {
		return nil
	}
	indexed, err := conn.Query(ctx, "SHOW INDEX "+d.from()+" WHERE Key_name = "+client.QuoteText(d.KeyName))
	if err != nil {
		return err
	}
	if len(indexed) < len(d.Key) {
		return client.ErrProtocol
	}
	// MySQL says whether an index is visible, and MariaDB whether it is ignored.
	isHidden := len(indexed[0]) > visibilityColumn && (indexed[0][visibilityColumn] == "YES") == conn.MariaDB
	if isHidden || indexed[0][methodColumn] != "BTREE" {
		return nil
	}
	d.index = " FORCE INDEX (" + client.QuoteName(d.KeyName) + ")"
	for i, column := range d.Key {
		p := part{
			Column:    &d.Columns[column],
			id:        d.ColumnIDs[column],
			collation: d.collations[d.Columns[column].Name],
			falling:   indexed[i][directionColumn] == "D",
			prefixed:  indexed[i][prefixColumn] != "",
		}
		if !p.hasRanges(conn.MariaDB) || p.prefixed && i > 0 {
			break
		}
		d.order = append(d.order, p)
		if p.prefixed {
			break
		}
	}
	return nil
}

// orderOf returns the order that a range's bounds are in. One of a single part rises, since its index can be read
// backwards. MySQL would sort for that with more parts.
func (d *definition) orderOf(k keyRange) order {
	if len(d.order) != 1 && !k.Spans {
		return d.order
	}
	first := d.order[0]
	first.falling = false
	return order{first}
}

// plainCollation matches those that have one weight for each character, so that prefixes sort as their texts do.
var plainCollation = regexp.MustCompile(`^$|_bin$|_general_ci$|^latin1_swedish_ci$`)

// hasRanges reports whether the index finds exactly the rows that a comparison with the column holds for.
func (p part) hasRanges(mariaDB bool) bool {
	switch p.Type.Name {
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext":
		// MariaDB's index has a CHAR with its padding, and a comparison has it without.
		if mariaDB && p.Type.Name == "char" && strings.Contains(p.collation, "nopad") {
			return false
		}
		return !p.prefixed || plainCollation.MatchString(p.collation)
	// With a number of digits, a bound is rounded for the index.
	case "float", "double":
		return !strings.Contains(p.Type.Full, "(")
	case "year":
		return !p.Type.MayCoincide()
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob",
		"decimal", "date", "datetime", "timestamp", "time", "bit", "enum", "uuid", "inet4", "inet6":
		return true
	default:
		return p.Type.IsInteger()
	}
}

func (p part) quoted() string { return client.QuoteName(p.Name) }

// String is the same for two orders if bounds mean the same in both. A column may be renamed, or an integer widened.
func (o order) String() string {
	var parts []string
	for _, p := range o {
		kind := p.Type.Name
		if p.Type.IsInteger() {
			kind = "integer"
		}
		parts = append(parts, fmt.Sprint(p.id, " ", kind, " ", p.collation, " ", p.falling))
	}
	return strings.Join(parts, ", ")
}

// sorting returns the ORDER BY that the index gives without a sort, or "" if there is none.
func (o order) sorting(backwards bool) string {
	if o[0].prefixed {
		return ""
	}
	var terms []string
	for _, p := range o {
		if p.falling == backwards {
			terms = append(terms, p.quoted())
		} else {
			terms = append(terms, p.quoted()+" DESC")
		}
	}
	return " ORDER BY " + strings.Join(terms, ", ")
}

// beyond returns the condition for the rows after a bound or, if not after, for all others. It is spelled out, since
// the server uses no index for a comparison of rows.
func (o order) beyond(b bound, after bool) (string, error) {
	if len(b) > len(o) {
		return "", source.ErrSnapshotOutdated
	}
	condition := ""
	for i, value := range slices.Backward(b) {
		p := o[i]
		literal, valid := p.Type.TextToSQL(value)
		if !valid {
			return "", fmt.Errorf("%q cannot be the end of a range of column %q", value, p.Name)
		}
		greater := after != p.falling
		if condition == "" {
			condition = p.compare(literal, greater, !after)
		} else {
			const nested = "(%s OR %s = %s AND %s)"
			condition = fmt.Sprintf(nested, p.compare(literal, greater, false), p.quoted(), literal, condition)
		}
	}
	return condition, nil
}

// compare returns the condition that the column is greater or less than a literal.
func (p part) compare(literal string, greater, orEqual bool) string {
	if p.Type.Name == "enum" {
		return p.compareEnum(int(client.Number(literal)), greater, orEqual)
	}
	operator := " <"
	if greater {
		operator = " >"
	}
	if orEqual {
		operator += "="
	}
	return p.quoted() + operator + " " + literal
}

// compareEnum lists the numbers, since the server uses an index on an ENUM only for equality.
func (p part) compareEnum(limit int, greater, orEqual bool) string {
	var numbers []string
	for number := range p.Type.CountLabels() + 1 {
		if number == limit && orEqual || number != limit && (number > limit) == greater {
			numbers = append(numbers, strconv.Itoa(number))
		}
	}
	if numbers == nil {
		return "FALSE"
	}
	return p.quoted() + " IN (" + strings.Join(numbers, ",") + ")"
}
