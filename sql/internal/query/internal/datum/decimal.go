package datum

import (
	"cmp"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"serac/internal/pgerror"
)

// Postgres's limits on the digits before and after the point.
const (
	maxWholeDigits = 131072
	maxScale       = 16383
)

const (
	nanText      = "NaN"
	infinityText = "Infinity"
)

// Decimal is a numeric: digits / 10^scale. The scale is the one that Postgres displays.
type Decimal struct {
	digits *big.Int
	scale  int
	// special is NaN or an infinity, when digits is nil.
	special float64
}

// NewDecimal returns digits / 10^scale.
func NewDecimal(digits *big.Int, scale int) Decimal { return Decimal{digits: digits, scale: scale} }

// DecimalOf returns digits / 10^scale.
func DecimalOf(digits int64, scale int) Decimal { return NewDecimal(big.NewInt(digits), scale) }

// MustDecimal reads a numeric value, which is always in Postgres's output form.
func MustDecimal(text string) Decimal {
	whole, fraction, _ := strings.Cut(text, ".")
	if small, err := strconv.ParseInt(whole+fraction, 10, 64); err == nil {
		return DecimalOf(small, len(fraction))
	}
	if digits, ok := new(big.Int).SetString(whole+fraction, 10); ok {
		return NewDecimal(digits, len(fraction))
	}
	special, err := strconv.ParseFloat(text, 64)
	if err != nil {
		special = math.NaN()
	}
	return Decimal{special: special}
}

var decimalForm = regexp.MustCompile(
	`^([-+]?(?:\d+(?:_\d+)*\.?(?:\d+(?:_\d+)*)?|\.\d+(?:_\d+)*))(?:e([-+]?\d+(?:_\d+)*))?$`)

// ParseDecimal reads numeric's input form.
func ParseDecimal(text string) (Decimal, error) {
	word := strings.ToLower(strings.Trim(text, spaces))
	switch word {
	case "nan", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity":
		return MustDecimal(word), nil
	}
	if len(word) > 2*(maxWholeDigits+maxScale) {
		return Decimal{}, errOverflow()
	}
	parts := decimalForm.FindStringSubmatch(word)
	if parts == nil {
		if digits, ok := new(big.Int).SetString(word, 0); ok && prefixedInteger.MatchString(word) {
			return NewDecimal(digits, 0), nil
		}
		return Decimal{}, invalidText(Numeric, text)
	}
	number := MustDecimal(strings.ReplaceAll(parts[1], "_", ""))
	exponent, err := strconv.ParseInt(cmp.Or(strings.ReplaceAll(parts[2], "_", ""), "0"), 10, 32)
	if number.scale -= int(exponent); err != nil || number.scale < -maxWholeDigits || number.scale > maxScale {
		return Decimal{}, errOverflow()
	}
	number = number.Round(max(number.scale, 0), TowardZero)
	_, err = number.Text()
	return number, err
}

func errOverflow() error {
	return pgerror.New(pgerror.NumericValueOutOfRange, "value overflows numeric format")
}

// String returns the text form.
func (d Decimal) String() string {
	if d.digits == nil {
		return string(appendFloat(nil, d.special, false))
	}
	if d.digits.IsInt64() {
		return PlacePoint(strconv.FormatInt(d.digits.Int64(), 10), d.scale)
	}
	return PlacePoint(d.digits.String(), d.scale)
}

// PlacePoint turns the text of an integer into that of the integer / 10^scale.
func PlacePoint(integer string, scale int) string {
	if scale <= 0 {
		return integer
	}
	digits := strings.TrimPrefix(integer, "-")
	sign := integer[:len(integer)-len(digits)]
	if len(digits) <= scale {
		return sign + "0." + strings.Repeat("0", scale-len(digits)) + digits
	}
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}

// Text returns the number as a value, unless it is too large for a numeric.
func (d Decimal) Text() (any, error) {
	text := d.String()
	if len(text) > maxWholeDigits && d.WholeDigits() > maxWholeDigits {
		return nil, errOverflow()
	}
	return text, nil
}

// IsFinite is false for NaN and the infinities.
func (d Decimal) IsFinite() bool { return d.digits != nil }

// IsNaN reports whether the number is NaN.
func (d Decimal) IsNaN() bool { return math.IsNaN(d.special) }

// Scale returns the number of digits after the point.
func (d Decimal) Scale() int { return d.scale }

// Unscaled returns a finite number's digits.
func (d Decimal) Unscaled() *big.Int { return d.digits }

// WholeDigits counts the digits before the point. It is negative if zeros follow the point.
func (d Decimal) WholeDigits() int {
	if d.digits == nil || d.digits.Sign() == 0 {
		return 0
	}
	return len(strings.TrimPrefix(d.digits.String(), "-")) - d.scale
}

// Sign returns -1, 0, 1 or NaN.
func (d Decimal) Sign() float64 {
	switch {
	case d.digits != nil:
		return float64(d.digits.Sign())
	case d.IsNaN():
		return d.special
	}
	return math.Copysign(1, d.special)
}

var smallPowers = func() (powers [2 * MaxDigits]*big.Int) {
	for i := range powers {
		powers[i] = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(i)), nil)
	}
	return powers
}()

// powerOfTen returns a number that must not be changed.
func powerOfTen(exponent int) *big.Int {
	if exponent < len(smallPowers) {
		return smallPowers[exponent]
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// Rounding says where a number goes when digits are dropped.
type Rounding int

// The roundings. Nearest takes halves away from zero.
const (
	Nearest Rounding = iota
	TowardZero
	Up
	Down
)

func divideRounding(dividend, divisor *big.Int, mode Rounding) *big.Int {
	quotient, remainder := new(big.Int).QuoRem(dividend, divisor, new(big.Int))
	sign := remainder.Sign() * divisor.Sign()
	if mode == Up && sign > 0 || mode == Down && sign < 0 ||
		mode == Nearest && remainder.Lsh(remainder, 1).CmpAbs(divisor) >= 0 {
		quotient.Add(quotient, big.NewInt(int64(sign)))
	}
	return quotient
}

// Round gives the number exactly scale digits after the point. A negative scale clears digits before it.
func (d Decimal) Round(scale int, mode Rounding) Decimal {
	scale = min(max(scale, -maxWholeDigits-1), maxScale)
	switch {
	case d.digits == nil:
		return d
	case scale > d.scale:
		d = NewDecimal(new(big.Int).Mul(d.digits, powerOfTen(scale-d.scale)), scale)
	case scale < d.scale:
		d = NewDecimal(divideRounding(d.digits, powerOfTen(d.scale-scale), mode), scale)
	}
	if scale < 0 {
		return d.Round(0, mode)
	}
	return d
}

// Trim drops zeros from the end of the fraction.
func (d Decimal) Trim() Decimal {
	text := d.String()
	return d.Round(max(d.scale-(len(text)-len(strings.TrimRight(text, "0"))), 0), TowardZero)
}

// Fit applies the modifier of numeric(p, s).
func (d Decimal) Fit(modifier int32) (any, error) {
	precision, scale := NumericModifier(modifier)
	d = d.Round(scale, Nearest)
	if math.IsInf(d.special, 0) || d.IsFinite() && d.Sign() != 0 && d.WholeDigits() > precision-scale {
		return nil, pgerror.New(pgerror.NumericValueOutOfRange, "numeric field overflow")
	}
	return d.Text()
}
