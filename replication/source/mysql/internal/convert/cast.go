package convert

import (
	"encoding/binary"
	"math"
	"math/big"
	"unicode/utf8"

	"serac/internal/row"
)

// Caster appends the cell that another type has for the same value, or NULL if it has none. The cell must not be NULL.
type Caster func(to row.Row, from row.Cell) row.Row

// CastTo returns a Caster for values that were logged before their column got another type. It neither rounds nor
// assumes a time zone, and does not cut a string.
func (t Type) CastTo(now Type) Caster {
	from := t.Stored()
	to := now.Stored()
	cast := func(row.Cell) row.Cell { return nil }
	switch {
	case t.Name == "decimal" && now.Name == "decimal" && t.Scale != now.Scale,
		from != to && now.isExactNumber() && !from.PromotesTo(to),
		now.Name == "decimal" && to.Kind == row.String:
		cast = func(cell row.Cell) row.Cell {
			if number := t.number(cell); number != nil {
				return now.exactNumber(number)
			}
			return nil
		}
	case from == to, from.Kind == row.Decimal && from.PromotesTo(to):
		return func(to row.Row, cell row.Cell) row.Row { return append(to, cell...) }
	case from.Kind == row.Int && to.Kind == row.Long:
		return func(to row.Row, cell row.Cell) row.Row { return appendInt64(to, int64(int32Of(cell))) }
	case from.Kind == row.Float && to.Kind == row.Double:
		return func(to row.Row, cell row.Cell) row.Row {
			return appendInt64(to, int64(math.Float64bits(floatOf(cell))))
		}
	case from.Kind == row.Date && to.Kind == row.Timestamp:
		return func(to row.Row, cell row.Cell) row.Row {
			return appendInt64(to, int64(int32Of(cell))*secondsPerDay*1e6)
		}
	case t.isExactNumber() && to.Kind == row.Double:
		cast = func(cell row.Cell) row.Cell {
			nearest, _ := t.number(cell).Float64()
			return row.Cell(appendInt64(nil, int64(math.Float64bits(nearest))))
		}
	case t.isExactNumber() && now.isFreeText():
		cast = func(cell row.Cell) row.Cell { return cellOf(t.number(cell).FloatString(t.Scale)) }
	case t.isFreeText() && now.family() == "bytes" && t.isUTF8(), t.family() == "bytes" && now.isUTF8():
		cast = func(cell row.Cell) row.Cell {
			if utf8.Valid(cell.Value()) {
				return cell
			}
			return nil
		}
	}
	return func(to row.Row, cell row.Cell) row.Row {
		if converted := cast(cell); converted != nil {
			return append(to, converted...)
		}
		return to.AppendNull()
	}
}

func (t Type) isExactNumber() bool { return t.IsInteger() || t.Name == "decimal" }

func (t Type) isFreeText() bool { return t.family() == "text" || t.Name == "char" }

func int32Of(cell row.Cell) int32 { return int32(binary.BigEndian.Uint32(cell.Value())) }

func floatOf(cell row.Cell) float64 { return float64(math.Float32frombits(uint32(int32Of(cell)))) }

// number returns the value of a cell, or nil if that is no number.
func (t Type) number(cell row.Cell) *big.Rat {
	value := cell.Value()
	switch stored := t.Stored(); {
	case stored.Kind == row.Int, stored.Kind == row.Long, stored.Kind == row.Decimal:
		unscaled := new(big.Int).SetBytes(value)
		if int8(value[0]) < 0 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
		}
		divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(stored.Scale)), nil)
		return new(big.Rat).SetFrac(unscaled, divisor)
	case stored.Kind == row.Float:
		return new(big.Rat).SetFloat64(floatOf(cell))
	case stored.Kind == row.Double:
		return new(big.Rat).SetFloat64(math.Float64frombits(binary.BigEndian.Uint64(value)))
	case t.Name == "decimal", t.isFreeText():
		return parseDecimal(string(value))
	default:
		return nil
	}
}
