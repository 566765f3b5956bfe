package datum

import (
	"encoding/hex"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"serac/internal/pgerror"
)

const (
	spaces       = " \t\n\r\v\f"
	maxNameBytes = 63
)

// Clock is what input and output depend on in a session.
type Clock struct {
	Zone *time.Location
	// Now is the start of the transaction, in microseconds since 1970.
	Now int64
}

func invalidText(t Type, text string) *pgerror.Error {
	code := pgerror.InvalidTextRepresentation
	if t.Category() == Moment || t.Category() == Span {
		code = pgerror.InvalidDatetimeFormat
	}
	return pgerror.New(code, `invalid input syntax for type %s: "%s"`, t, text)
}

// CheckEncoding refuses what a text value cannot hold.
func CheckEncoding(text string) error {
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return pgerror.New(pgerror.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	return nil
}

// Parse reads a value's text form. It applies no modifier, except that an interval's picks the default unit.
func Parse(t Type, text string, clock Clock) (any, error) {
	switch {
	case t.Array:
		return parseArray(t.Element(), text, clock)
	case t.Enum != nil:
		return parseLabel(t, text)
	case t.IsCitext():
		return text, nil
	case t.Opaque != "":
		return parseOpaque(t, text)
	case t.Category() == Moment:
		return parseMoment(t, text, clock)
	}
	switch t.OID {
	case Bool.OID:
		return parseBool(text)
	case Int2.OID, Int4.OID, Int8.OID, OID.OID:
		return parseInteger(t, text)
	case Float4.OID, Float8.OID:
		return parseFloat(t, text)
	case Numeric.OID:
		number, err := ParseDecimal(text)
		return number.String(), err
	case Duration.OID:
		return parseInterval(text, t.Modifier)
	case Bytea.OID:
		return parseBytea(text)
	case UUID.OID:
		return parseUUID(text)
	case JSON.OID:
		return text, checkJSON(text)
	case JSONB.OID:
		return NormalizeJSON(text)
	case QChar.OID:
		return charText(charByte(text)), nil
	case Name.OID:
		return strings.ToValidUTF8(text[:min(len(text), maxNameBytes)], ""), nil
	}
	return text, nil
}

// charByte reads a "char": the first byte, or an octal escape.
func charByte(text string) byte {
	if digits, isEscape := strings.CutPrefix(text, `\`); isEscape && len(digits) == 3 {
		if code, err := strconv.ParseUint(digits, 8, 8); err == nil {
			return byte(code)
		}
	}
	return (text + "\x00")[0]
}

func charText(c byte) string {
	if c >= utf8.RuneSelf {
		return `\` + strconv.FormatUint(uint64(c), 8)
	}
	return strings.TrimPrefix(string(rune(c)), "\x00")
}

// parseOpaque accepts text as it is if it may be the label of an enum whose labels are not known. It refuses other
// text, which could differ from the stored text of an equal value.
func parseOpaque(t Type, text string) (any, error) {
	if t.OID != 0 || t.Unreadable || strings.IndexAny(strings.TrimLeft(text, spaces), "([{") == 0 {
		return nil, pgerror.Unsupported("reading a value of type %s", t).WithHint("Cast the column to text instead.")
	}
	return text, nil
}

func parseBool(text string) (any, error) {
	word := strings.ToLower(strings.Trim(text, spaces))
	abbreviates := func(full string) bool { return word != "" && word != "o" && strings.HasPrefix(full, word) }
	switch {
	case abbreviates("true") || abbreviates("yes") || word == "on" || word == "1":
		return true, nil
	case abbreviates("false") || abbreviates("no") || abbreviates("off") || word == "0":
		return false, nil
	}
	return nil, invalidText(Bool, text)
}

var (
	decimalInteger  = regexp.MustCompile(`^[-+]?\d+(_\d+)*$`)
	prefixedInteger = regexp.MustCompile(`^[-+]?0([xX](_?[[:xdigit:]])+|[oO](_?[0-7])+|[bB](_?[01])+)$`)
)

func parseInteger(t Type, text string) (any, error) {
	digits := strings.Trim(text, spaces)
	value, err := strconv.ParseInt(digits, 10, 64)
	switch {
	case err == nil:
	case decimalInteger.MatchString(digits):
		value, err = strconv.ParseInt(strings.ReplaceAll(digits, "_", ""), 10, 64)
	case prefixedInteger.MatchString(digits):
		value, err = strconv.ParseInt(digits, 0, 64)
	default:
		return nil, invalidText(t, text)
	}
	if t.Is(OID) && value < 0 && value >= math.MinInt32 {
		value = int64(uint32(value))
	}
	if _, rangeErr := CheckInteger(t, value); err != nil || rangeErr != nil {
		return nil, pgerror.New(pgerror.NumericValueOutOfRange, `value "%s" is out of range for type %s`, text, t)
	}
	return value, nil
}

func parseFloat(t Type, text string) (any, error) {
	digits := strings.ToLower(strings.Trim(text, spaces))
	value, err := strconv.ParseFloat(digits, int(known[t.OID].size)*8)
	mantissa, _, _ := strings.Cut(digits, "e")
	switch {
	case errors.Is(err, strconv.ErrRange) || err == nil && value == 0 && strings.ContainsAny(mantissa, "123456789"):
		return nil, pgerror.New(pgerror.NumericValueOutOfRange, `"%s" is out of range for type %s`, text, t)
	case err != nil || strings.Contains(digits, "_"):
		return nil, invalidText(t, text)
	}
	return value, nil
}

func parseBytea(text string) (any, error) {
	if digits, isHex := strings.CutPrefix(text, `\x`); isHex {
		return DecodeHex(digits)
	}
	var value []byte
	for ; text != ""; text = text[1:] {
		if text[0] != '\\' {
			value = append(value, text[0])
		} else if strings.HasPrefix(text, `\\`) {
			value = append(value, '\\')
			text = text[1:]
		} else if code, err := strconv.ParseUint(text[1:min(4, len(text))], 8, 8); err == nil && len(text) >= 4 {
			value = append(value, byte(code))
			text = text[3:]
		} else {
			return nil, pgerror.New(pgerror.InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
	}
	return string(value), nil
}

// DecodeHex reads pairs of hexadecimal digits, with optional spaces between pairs.
func DecodeHex(digits string) (any, error) {
	var value []byte
	for group := range strings.FieldsSeq(digits) {
		var err error
		if value, err = hex.AppendDecode(value, []byte(group)); err != nil {
			return nil, pgerror.New(pgerror.InvalidParameterValue, "invalid hexadecimal data")
		}
	}
	return string(value), nil
}

var uuidForm = regexp.MustCompile(`^([[:xdigit:]]{4}-?){7}[[:xdigit:]]{4}$`)

func parseUUID(text string) (any, error) {
	digits := text
	if strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") {
		digits = text[1 : len(text)-1]
	}
	if !uuidForm.MatchString(digits) {
		return nil, invalidText(UUID, text)
	}
	id, err := uuid.Parse(strings.ReplaceAll(digits, "-", ""))
	return id.String(), err
}
