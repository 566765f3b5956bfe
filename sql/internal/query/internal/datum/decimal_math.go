package datum

import (
	"math"
	"math/big"
	"strconv"

	"serac/internal/pgerror"
)

// Postgres gives an inexact result at least significantDigits digits, and at most maxResultScale after the point.
const (
	significantDigits = 16
	maxResultScale    = 1000
)

// ErrDivisionByZero returns the error of that name.
func ErrDivisionByZero() error { return pgerror.New(pgerror.DivisionByZero, "division by zero") }

// asFloat is a float that behaves like the number when the other operand is not finite.
func (d Decimal) asFloat() float64 {
	if d.digits == nil {
		return d.special
	}
	return d.Sign()
}

// Negate returns -d.
func (d Decimal) Negate() Decimal {
	if d.digits == nil {
		return Decimal{special: -d.special}
	}
	return NewDecimal(new(big.Int).Neg(d.digits), d.scale)
}

func aligned(a, b Decimal) (_, _ *big.Int, scale int) {
	scale = max(a.scale, b.scale)
	return a.Round(scale, TowardZero).digits, b.Round(scale, TowardZero).digits, scale
}

// Add returns d + other.
func (d Decimal) Add(other Decimal) Decimal {
	if d.digits == nil || other.digits == nil {
		return Decimal{special: d.asFloat() + other.asFloat()}
	}
	a, b, scale := aligned(d, other)
	return NewDecimal(new(big.Int).Add(a, b), scale)
}

// Multiply returns d * other.
func (d Decimal) Multiply(other Decimal) Decimal {
	if d.digits == nil || other.digits == nil {
		return Decimal{special: d.asFloat() * other.asFloat()}
	}
	product := NewDecimal(new(big.Int).Mul(d.digits, other.digits), d.scale+other.scale)
	return product.Round(product.scale, Nearest)
}

// leadingGroup describes the number as Postgres stores it, in groups of four digits: the first group that is
// not zero, and the power of 10000 that it counts.
func (d Decimal) leadingGroup() (group, weight int) {
	if d.digits.Sign() == 0 {
		return 0, 0
	}
	digits := new(big.Int).Abs(d.digits).String()
	whole := len(digits) - d.scale
	weight = int(FloorDiv(int64(whole-1), 4))
	group, _ = strconv.Atoi((digits + "000")[:whole-4*weight])
	return group, weight
}

// QuotientScale is the scale that Postgres picks for d / divisor.
func (d Decimal) QuotientScale(divisor Decimal) int {
	if d.digits == nil || divisor.digits == nil {
		return 0
	}
	group, weight := d.leadingGroup()
	divisorGroup, divisorWeight := divisor.leadingGroup()
	weight -= divisorWeight
	if group <= divisorGroup {
		weight--
	}
	return min(max(significantDigits-4*weight, d.scale, divisor.scale), maxResultScale)
}

// Divide returns d / divisor as Postgres's operator does.
func (d Decimal) Divide(divisor Decimal) (Decimal, error) {
	return d.DivideTo(divisor, d.QuotientScale(divisor), Nearest)
}

// DivideTo returns d / divisor at the given scale.
func (d Decimal) DivideTo(divisor Decimal, scale int, mode Rounding) (Decimal, error) {
	switch {
	case divisor.Sign() == 0 && !d.IsNaN():
		return Decimal{}, ErrDivisionByZero()
	case d.digits != nil && math.IsInf(divisor.special, 0):
		return DecimalOf(0, 0), nil
	case d.digits == nil || divisor.digits == nil:
		return Decimal{special: d.asFloat() / divisor.asFloat()}, nil
	}
	a, b, _ := aligned(d, divisor)
	return NewDecimal(divideRounding(new(big.Int).Mul(a, powerOfTen(scale)), b, mode), scale), nil
}

// Remainder returns d % divisor.
func (d Decimal) Remainder(divisor Decimal) (Decimal, error) {
	switch {
	case divisor.Sign() == 0 && !d.IsNaN():
		return Decimal{}, ErrDivisionByZero()
	case d.digits == nil || divisor.IsNaN():
		return Decimal{special: math.NaN()}, nil
	case divisor.digits == nil:
		return d, nil
	}
	a, b, scale := aligned(d, divisor)
	return NewDecimal(new(big.Int).Rem(a, b), scale), nil
}

// Sqrt returns the square root as Postgres's function does.
func (d Decimal) Sqrt() (Decimal, error) {
	switch {
	case d.Sign() < 0:
		return Decimal{}, pgerror.New(pgerror.InvalidArgumentForPower, "cannot take square root of a negative number")
	case d.digits == nil:
		return d, nil
	}
	_, weight := d.leadingGroup()
	return d.SqrtTo(min(max(significantDigits-(2*weight+1), d.scale), maxResultScale)), nil
}

// SqrtTo returns the square root of a number that is not negative, at the given scale.
func (d Decimal) SqrtTo(scale int) Decimal {
	if d.digits == nil {
		return d
	}
	return NewDecimal(new(big.Int).Sqrt(d.Round(2*(scale+1), TowardZero).digits), scale+1).Round(scale, Nearest)
}
