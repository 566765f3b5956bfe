package fingerprint

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
)

// addPartitions records the partitions, and the region of each leaf.
func (t *Table) addPartitions(r catalog.Relation) {
	for oid, p := range r.Partitions {
		if p.Leaf {
			p.Region, p.Exact = t.regionOf(oid)
		}
		into := &t.Partitions
		if r.Places[oid].Detaching {
			into = &t.Detaching
		}
		if *into == nil {
			*into = map[uint32]catalog.Partition{}
		}
		(*into)[oid] = p
	}
}

// regionOf returns the conditions of a leaf and of the partitions above it. It is exact if each has one.
func (t *Table) regionOf(leaf uint32) (region source.Region, exact bool) {
	exact = true
	for oid := leaf; oid != t.OID; {
		place, known := t.places[oid]
		if !known {
			return nil, false
		}
		if condition, ok := t.conditionOf(place); ok {
			region = append(region, condition)
		} else {
			exact = false
		}
		oid = place.Parent
	}
	return region, exact
}

// conditionOf fails unless the replica's cells tell exactly which rows are within a bound.
func (t *Table) conditionOf(place catalog.Place) (_ source.Condition, ok bool) {
	i := t.Named(place.Column)
	if i < 0 || !t.hasUnicode && !isASCII(place.Bound) {
		return source.Condition{}, false
	}
	if list, isList := strings.CutPrefix(place.Bound, "FOR VALUES IN ("); isList {
		return t.Columns[i].listCondition(list)
	}
	if limits, isRange := strings.CutPrefix(place.Bound, "FOR VALUES FROM ("); isRange {
		return t.Columns[i].rangeCondition(limits)
	}
	return source.Condition{}, false
}

// listCondition reads the likes of "1, NULL)".
func (c Column) listCondition(list string) (_ source.Condition, ok bool) {
	condition := source.Condition{Column: c.Number}
	if !c.isEqualByBytes() {
		return condition, false
	}
	for more := true; more; list, more = strings.CutPrefix(list, ", ") {
		var value literal
		value, list = cutLiteral(list)
		cell := c.boundCell(value)
		// A decimal's NaN is stored as NULL.
		if cell == nil || cell.IsNull() && c.Stored().Kind == row.Decimal {
			return condition, false
		}
		condition.In = append(condition.In, cell)
	}
	return condition, list == ")"
}

// rangeCondition reads the likes of "1) TO (MAXVALUE)".
func (c Column) rangeCondition(limits string) (_ source.Condition, ok bool) {
	condition := source.Condition{Column: c.Number}
	from, rest := cutLiteral(limits)
	rest, hasTo := strings.CutPrefix(rest, ") TO (")
	to, rest := cutLiteral(rest)
	if !hasTo || rest != ")" || !slices.Contains(orderedKinds, c.Stored().Kind) {
		return condition, false
	}
	if !from.isWord("MINVALUE") {
		condition.From = c.boundCell(from)
		if condition.From == nil {
			return condition, false
		}
	}
	if to.isWord("MAXVALUE") {
		// A decimal's NaN sorts last, and is stored as NULL.
		return condition, c.Stored().Kind != row.Decimal
	}
	condition.To = c.boundCell(to)
	return condition, condition.To != nil
}

var orderedKinds = []row.Kind{
	row.Int, row.Long, row.Decimal, row.Date, row.Time, row.Timestamp, row.Timestamptz, row.UUID,
}

// isEqualByBytes reports whether two values are equal at the source exactly if their cells are.
func (c Column) isEqualByBytes() bool {
	switch kind := c.Stored().Kind; {
	case kind != row.String:
		return kind == row.Boolean || kind == row.Binary || slices.Contains(orderedKinds, kind)
	case c.Resolved.OID == pgtype.BPCharOID:
		return c.Resolved.Modifier >= 0 // all values are then padded alike
	default:
		return c.Resolved.Enum || c.isText()
	}
}

// boundCell returns nil for a value that cannot be stored, or that an adjusted value may equal or pass.
func (c Column) boundCell(value literal) row.Cell {
	switch {
	case value.isWord("NULL"):
		return row.Cell(row.Row{}.AppendNull())
	case value.isWord("true"), value.isWord("false"):
		value.text = value.text[:1]
	}
	cell := c.exactCell([]byte(value.text), nil)
	if cell == nil || c.Stored().MayBeAdjusted(cell) || isBeyondStandIns(c.Stored().Kind, cell) {
		return nil
	}
	return cell
}

// isBeyondStandIns reports whether a date or timestamp is outside those that are stored for the two infinities.
func isBeyondStandIns(kind row.Kind, cell row.Cell) bool {
	switch kind {
	case row.Date:
		days := int32(binary.BigEndian.Uint32(cell.Value()))
		return days < row.FirstDay || days > row.LastDay
	case row.Timestamp, row.Timestamptz:
		micros := int64(binary.BigEndian.Uint64(cell.Value()))
		return micros < row.FirstMicros || micros > row.LastMicros
	default:
		return false
	}
}

// literal is a value in a bound. Postgres quotes all but key words and plain numbers.
type literal struct {
	text   string
	quoted bool
}

func (l literal) isWord(word string) bool { return !l.quoted && l.text == word }

// cutLiteral splits off the literal at the start of a text.
func cutLiteral(text string) (_ literal, rest string) {
	if !strings.HasPrefix(text, "'") {
		end := max(strings.IndexAny(text, ",)"), 0)
		return literal{text: text[:end]}, text[end:]
	}
	// A quote inside the literal is doubled, which looks like two literals side by side.
	var parts []string
	for strings.HasPrefix(text, "'") {
		var part string
		part, text, _ = strings.Cut(text[1:], "'")
		parts = append(parts, part)
	}
	return literal{text: strings.Join(parts, "'"), quoted: true}, text
}

// mayOverlap reports whether a row may be in both of two regions.
func (t *Table) mayOverlap(a, b source.Region) bool {
	for _, one := range a {
		for _, other := range b {
			i := t.Index(one.Column)
			if i >= 0 && one.Column == other.Column && !intersect(t.Columns[i].Stored().Kind, one, other) {
				return false
			}
		}
	}
	return true
}

// intersect reports whether a value may meet two conditions on one column.
func intersect(kind row.Kind, a, b source.Condition) bool {
	switch {
	case len(a.In) > 0:
		return slices.ContainsFunc(a.In, func(cell row.Cell) bool { return b.Holds(kind, cell) })
	case len(b.In) > 0:
		return intersect(kind, b, a)
	default:
		// Of two ranges that overlap, one starts within the other.
		return a.From == nil && b.From == nil ||
			a.From != nil && b.Holds(kind, a.From) ||
			b.From != nil && a.Holds(kind, b.From)
	}
}

// RegionHolds reports whether a row, in the table's columns, may be in a region.
func (t *Table) RegionHolds(region source.Region, columns []row.Column, cells []row.Cell) bool {
	return !slices.ContainsFunc(region, func(c source.Condition) bool {
		i := t.Index(c.Column)
		return i >= 0 && !cells[i].IsUnchanged() && !c.Holds(columns[i].Type.Kind, cells[i])
	})
}
