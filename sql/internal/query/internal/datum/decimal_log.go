package datum

import (
	"cmp"
	"math"
	"math/big"
	"strconv"

	"serac/internal/pgerror"
)

const (
	// maxLogDigits bounds the operands and results of logarithms and powers, whose series take cubic time.
	maxLogDigits = 1000
	// guardDigits are computed beyond those that are shown.
	guardDigits = 25
)

var one = DecimalOf(1, 0)

func checkLogOperands(operands ...Decimal) error {
	for _, d := range operands {
		if !d.IsFinite() || d.scale > maxLogDigits || d.WholeDigits() > maxLogDigits {
			return errBeyondLogs()
		}
	}
	return nil
}

func errBeyondLogs() error {
	return pgerror.Unsupported("a logarithm or power of a numeric that is not finite, or has over %d digits",
		maxLogDigits).WithHint("Cast to double precision.")
}

// inexactScale gives a result of about 10^magnitude its significant digits.
func inexactScale(magnitude int, operands ...Decimal) int {
	scale := max(significantDigits-magnitude, 0)
	for _, d := range operands {
		scale = max(scale, d.scale)
	}
	return min(scale, maxResultScale)
}

// log10 estimates the logarithm of the absolute value of a number that is not zero.
func (d Decimal) log10() float64 {
	leading, _ := strconv.ParseFloat("0."+new(big.Int).Abs(d.digits).String(), 64)
	return math.Log10(leading*10) + float64(d.WholeDigits()-1)
}

// lnMagnitude is Postgres's estimate of the power of ten of ln(d).
func (d Decimal) lnMagnitude() int {
	switch distance := d.Add(one.Negate()); {
	case distance.Sign() == 0:
		return 0
	case distance.Add(DecimalOf(1, 1)).Sign() >= 0 && distance.Add(DecimalOf(-1, 1)).Sign() <= 0:
		return distance.WholeDigits() - 1
	}
	return int(math.Log10(math.Abs(d.log10() * math.Ln10)))
}

func (d Decimal) over(divisor int64) Decimal {
	return NewDecimal(new(big.Int).Quo(d.digits, big.NewInt(divisor)), d.scale)
}

// ln returns the natural logarithm. It takes square roots until the number is near 1, and then sums the series of
// 2·artanh((x-1)/(x+1)).
func (d Decimal) ln(scale int) Decimal {
	scale += guardDigits
	factor := DecimalOf(2, 0)
	for ; math.Abs(d.log10()) > 0.01; factor = factor.Add(factor) {
		d = d.SqrtTo(scale + max(-d.WholeDigits(), 0))
	}
	power, _ := d.Add(one.Negate()).DivideTo(d.Add(one), scale, TowardZero)
	sum := power
	square := power.Multiply(power).Round(scale, TowardZero)
	for n := int64(3); power.Sign() != 0; n += 2 {
		power = power.Multiply(square).Round(scale, TowardZero)
		sum = sum.Add(power.over(n))
	}
	return sum.Multiply(factor)
}

// exp sums the series for d / 2^halvings, and squares the sum that often.
func (d Decimal) exp(magnitude, scale int) Decimal {
	const halvings = 20
	scale += guardDigits + max(magnitude, 0)
	small := d.Round(scale, TowardZero).over(1 << halvings)
	sum := one
	term := one
	for n := int64(1); term.Sign() != 0; n++ {
		term = term.Multiply(small).Round(scale, TowardZero).over(n)
		sum = sum.Add(term)
	}
	for range halvings {
		sum = sum.Multiply(sum).Round(scale, TowardZero)
	}
	return sum
}

// expMagnitude returns the power of ten of e^d.
func (d Decimal) expMagnitude() (int, error) {
	x, _ := strconv.ParseFloat(d.String(), 64)
	if math.Abs(x*math.Log10E) > maxLogDigits {
		return 0, errBeyondLogs()
	}
	return int(x * math.Log10E), nil
}

// Exp returns e^d as Postgres's function does.
func (d Decimal) Exp() (Decimal, error) {
	magnitude, err := d.expMagnitude()
	if err = cmp.Or(checkLogOperands(d), err); err != nil {
		return Decimal{}, err
	}
	scale := inexactScale(magnitude, d)
	return d.exp(magnitude, scale).Round(scale, Nearest), nil
}

// CheckLogarithm reports a number, given by its sign, that has no logarithm.
func CheckLogarithm(sign float64) error {
	switch {
	case sign == 0:
		return pgerror.New(pgerror.InvalidArgumentForLogarithm, "cannot take logarithm of zero")
	case sign < 0:
		return pgerror.New(pgerror.InvalidArgumentForLogarithm, "cannot take logarithm of a negative number")
	}
	return nil
}

// Ln returns the natural logarithm as Postgres's function does.
func (d Decimal) Ln() (Decimal, error) {
	if err := cmp.Or(CheckLogarithm(d.Sign()), checkLogOperands(d)); err != nil {
		return Decimal{}, err
	}
	scale := inexactScale(d.lnMagnitude(), d)
	return d.ln(scale).Round(scale, Nearest), nil
}

// Log returns the logarithm of a number to the base d.
func (d Decimal) Log(number Decimal) (Decimal, error) {
	if err := cmp.Or(CheckLogarithm(d.Sign()), CheckLogarithm(number.Sign()), checkLogOperands(d, number)); err != nil {
		return Decimal{}, err
	}
	scale := inexactScale(number.lnMagnitude()-d.lnMagnitude(), d, number)
	working := scale + 2*max(-d.lnMagnitude(), 0)
	return number.ln(working).DivideTo(d.ln(working), scale, Nearest)
}

// CheckPower reports a power that is not a real number. The base and the exponent are given by their signs.
func CheckPower(base, exponent float64, isWhole bool) error {
	switch {
	case base == 0 && exponent < 0:
		return pgerror.New(pgerror.InvalidArgumentForPower, "zero raised to a negative power is undefined")
	case base < 0 && !isWhole:
		return pgerror.New(pgerror.InvalidArgumentForPower,
			"a negative number raised to a non-integer power yields a complex result")
	}
	return nil
}

// Power returns d ^ exponent as Postgres's operator does.
func (d Decimal) Power(exponent Decimal) (Decimal, error) {
	whole := exponent.Trim()
	if err := cmp.Or(checkLogOperands(d, exponent),
		CheckPower(d.Sign(), exponent.Sign(), whole.scale == 0)); err != nil {
		return Decimal{}, err
	}
	const maxExactDigits = 50_000
	if whole.scale == 0 && whole.WholeDigits() < 10 {
		if n := whole.digits.Int64(); max(n, -n)*int64(d.scale+max(d.WholeDigits(), 0)) <= maxExactDigits {
			return d.wholePower(n, exponent)
		}
	}
	if d.Sign() == 0 {
		return DecimalOf(0, significantDigits), nil
	}
	base := NewDecimal(new(big.Int).Abs(d.digits), d.scale)
	logarithm := func(scale int) Decimal { return base.ln(scale + max(exponent.WholeDigits(), 0)).Multiply(exponent) }
	magnitude, err := logarithm(0).expMagnitude()
	if err != nil {
		return Decimal{}, err
	}
	scale := inexactScale(magnitude, d, exponent)
	result := logarithm(scale+max(magnitude, 0)).exp(magnitude, scale).Round(scale, Nearest)
	if d.Sign() < 0 && whole.digits.Bit(0) == 1 {
		return result.Negate(), nil
	}
	return result, nil
}

func (d Decimal) wholePower(n int64, exponent Decimal) (Decimal, error) {
	magnitude := 0
	if d.Sign() != 0 {
		magnitude = int(float64(n) * d.log10())
	}
	times := max(n, -n)
	digits := new(big.Int).Exp(d.digits, big.NewInt(times), nil)
	unit := powerOfTen(d.scale * int(times))
	if n < 0 {
		digits, unit = unit, digits
	}
	return NewDecimal(digits, 0).DivideTo(NewDecimal(unit, 0), inexactScale(magnitude, d, exponent), Nearest)
}
