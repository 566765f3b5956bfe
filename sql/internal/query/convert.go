package query

import (
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/storage"
)

// conversion goes by way of a value's text, as a Postgres subscriber does.
type conversion struct {
	from, to       row.Column
	source, target datum.Type
}

// NewConversion returns nil if the cells of one column suit another as they are. Otherwise its function appends a
// cell that is not NULL, or fails if the value would change.
func NewConversion(from, to row.Column) (func(row.Row, row.Cell) (row.Row, error), error) {
	c := conversion{from, to, storage.TypeOf(from), storage.TypeOf(to)}
	if c.keepsCells() {
		return nil, nil
	}
	if c.source.Opaque != "" {
		c.source = datum.Type{OID: datum.Text.OID, Array: from.Type.IsList(), Modifier: -1}
	}
	if !mayHold(c.target, c.source) {
		return nil, pgerror.New(pgerror.DatatypeMismatch, "its type %s cannot hold the source's %s",
			c.target.Spelled(), from.Postgres.Name).
			WithHint("Give the column the source's type, a wider one, or text.")
	}
	return c.append, nil
}

// keepsCells reports whether every cell of the source's column is valid in the target's as it is.
func (c conversion) keepsCells() bool {
	switch {
	case c.from.Type != c.to.Type:
		return false
	case c.from.Postgres.Bare() == c.to.Postgres.Bare() || c.to.Postgres.Name == "":
		return true
	case c.target.Modifier < 0 && c.target.Opaque == "":
		return c.source.Is(c.target) || c.target.Element().Is(datum.Text, datum.Varchar)
	}
	return c.source.Is(c.target) && c.source.Modifier == c.target.Modifier
}

func mayHold(target, source datum.Type) bool {
	switch {
	case target.Opaque != "":
		return false
	case target.Array && source.Array:
		return mayHold(target.Element(), source.Element())
	default:
		return target.Category() == datum.String || source.Category() == datum.String ||
			scalar.IsAssignable(source, target)
	}
}

func (c conversion) append(to row.Row, cell row.Cell) (row.Row, error) {
	value, err := storage.ReadCell(c.from.Type, c.source, cell)
	if err != nil {
		return nil, err
	}
	to, isExact := c.appendExactly(to, value)
	if !isExact {
		// The value itself stays out of the log.
		return nil, pgerror.New(pgerror.DataException, "a value of the source's %s does not fit its type %s",
			c.from.Postgres.Name, c.target.Spelled())
	}
	return to, nil
}

// appendExactly reads the new cell back, to see that it still holds the value.
func (c conversion) appendExactly(to row.Row, value any) (_ row.Row, isExact bool) {
	converted, err := c.read(datum.Format(c.source, value, time.UTC), value)
	if err != nil {
		return nil, false
	}
	start := len(to)
	if to, err = storage.AppendCell(to, c.to.Type, c.target, converted); err != nil {
		return nil, false
	}
	converted, err = storage.ReadCell(c.to.Type, c.target, row.Cell(to[start:]))
	return to, err == nil && isSame(c.source, value, c.target, converted)
}

func (c conversion) read(text string, value any) (any, error) {
	if _, isFloat := value.(float64); isFloat && c.target.Is(datum.Float8) {
		return value, nil // the text of a real would give another number
	}
	if c.target.IsInteger() && c.source.Is(datum.Numeric) {
		text = datum.MustDecimal(text).Trim().String()
	}
	// With no present moment, a text such as 'now' does not come back the same.
	return datum.Parse(c.target, text, datum.Clock{Zone: time.UTC})
}

// isSame reports whether a converted value gives back the original.
func isSame(source datum.Type, value any, target datum.Type, converted any) bool {
	if elements, isArray := value.([]any); isArray && target.Array {
		others, _ := converted.([]any)
		for i, element := range elements {
			if element != nil && !isSame(source.Element(), element, target.Element(), others[i]) {
				return false
			}
		}
		return true
	}
	text := datum.Format(target, converted, time.UTC)
	switch {
	case source.Is(datum.JSON) && target.Is(datum.JSONB):
		return true // the user has chosen to keep the meaning alone
	case source.IsInteger() && target.Category() == datum.Number:
		source, value = datum.Numeric, datum.Format(source, value, nil)
	case source.Is(datum.Date) && target.Category() == datum.Moment:
		return true
	case target.Is(datum.Char):
		text = strings.TrimRight(text, " ")
	}
	back, err := datum.Parse(source, text, datum.Clock{Zone: time.UTC})
	return err == nil && datum.Key(source, back) == datum.Key(source, value)
}
