package convert

import (
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"serac/internal/row"
	"serac/replication/source/mysql/internal/statement"
)

var (
	decimalText  = regexp.MustCompile(`^[-+]?(\d{1,65}\.?\d{0,30}|\.\d{1,30})$`)
	datetimeText = regexp.MustCompile(`^[1-9]\d{3}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,6})?)?$`)
	timeText     = regexp.MustCompile(`^\d\d:[0-5]\d:[0-5]\d$`)
)

// Constant returns the cell that a column of the type has for a constant that the server has accepted. It returns nil
// unless that is certain: the server rounds, cuts and converts in too many ways to follow them all.
// A TIMESTAMP is never certain, since it depends on a time zone.
func (t Type) Constant(c statement.Constant) row.Cell {
	isImplicit := c.Form == statement.Implicit
	if isImplicit {
		c = t.implicitDefault()
	}
	switch family := t.family(); {
	// Outside strict mode, MySQL ignores a default that is given for one of these.
	case isImplicit && (strings.HasSuffix(t.Name, "text") || strings.HasSuffix(t.Name, "blob")):
		return cellOf("")
	case c.Form == statement.Unknown:
		return nil
	case family == "integer", family == "decimal", family == "bit", t.Full == "float", t.Full == "double":
		return t.numberConstant(c)
	case c.Form != statement.String:
		return nil
	case family == "date", family == "datetime":
		return t.dateConstant(c.Text)
	case family == "time" && t.Scale == 0 && timeText.MatchString(c.Text):
		return cellOf(c.Text)
	default:
		return t.stringConstant(c.Text)
	}
}

func cellOf(text string) row.Cell { return row.Cell(row.Row{}.Append([]byte(text))) }

func (t Type) implicitDefault() statement.Constant {
	switch t.family() {
	case "integer", "decimal", "bit", "float", "double":
		return statement.Constant{Form: statement.Number, Text: "0"}
	case "time":
		return statement.Constant{Form: statement.String, Text: "00:00:00"}
	case "enum":
		return t.labels()[0]
	default:
		return statement.Constant{Form: statement.String}
	}
}

// labels are those of an ENUM or a SET. There is at least one.
func (t Type) labels() []statement.Constant {
	labels, _ := statement.Literals(strings.TrimPrefix(t.Full, t.Name+"("))
	return labels
}

func (t Type) numberConstant(c statement.Constant) row.Cell {
	var number *big.Rat
	switch {
	case c.Form == statement.Bits && (t.IsInteger() || t.Name == "bit"):
		number, _ = new(big.Rat).SetString("0b" + c.Text)
	// A BIT takes the bytes of a string.
	case c.Form == statement.Number, c.Form == statement.String && t.Name != "bit":
		number = parseDecimal(c.Text)
	}
	switch {
	case number == nil, number.Sign() == 0 && strings.HasPrefix(c.Text, "-"):
		return nil
	case t.Name == "bit":
		if !number.IsInt() || number.Sign() < 0 || number.Num().BitLen() > t.Precision {
			return nil
		}
		return row.Cell(row.Row{}.Append(number.Num().FillBytes(make([]byte, (t.Precision+7)/8))))
	case t.Name == "float", t.Name == "double":
		// The server reads a double first.
		nearest, _ := number.Float64()
		if t.Name == "float" {
			return row.Cell(appendInt32(nil, int32(math.Float32bits(float32(nearest)))))
		}
		return row.Cell(appendInt64(nil, int64(math.Float64bits(nearest))))
	default:
		return t.exactNumber(number)
	}
}

// parseDecimal returns nil for any other text than digits with a sign and a point.
func parseDecimal(text string) *big.Rat {
	if !decimalText.MatchString(text) {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	return number
}

// exactNumber returns the cell of an integer or a decimal type, or nil if the type cannot hold just that number.
func (t Type) exactNumber(number *big.Rat) row.Cell {
	digits, isExact := number.FloatPrec()
	if !isExact || digits > t.Scale || t.Unsigned && number.Sign() < 0 {
		return nil
	}
	text := number.FloatString(t.Scale)
	var err error
	switch bits := 8 * integerBytes[t.Name]; {
	case bits == 0 && len(strings.TrimLeft(text, "-0")) > t.Precision+min(t.Scale, 1):
		return nil
	case bits > 0 && t.Unsigned:
		_, err = strconv.ParseUint(text, 10, bits)
	case bits > 0:
		_, err = strconv.ParseInt(text, 10, bits)
	}
	if err != nil {
		return nil
	}
	switch kind := t.Stored().Kind; kind {
	case row.Int:
		return row.Cell(appendInt32(nil, int32(number.Num().Int64())))
	case row.Long:
		return row.Cell(appendInt64(nil, number.Num().Int64()))
	default:
		cell, _ := appendDecimal(nil, []byte(text), kind) // it has only digits
		return row.Cell(cell)
	}
}

func (t Type) dateConstant(text string) row.Cell {
	if !datetimeText.MatchString(text) {
		return nil
	}
	at, err := time.Parse(time.DateTime[:min(len(text), len(time.DateTime))], text)
	switch {
	case err != nil:
		return nil
	case t.Name == "date" && len(text) == len(time.DateOnly):
		return row.Cell(appendInt32(nil, int32(at.Unix()/secondsPerDay)))
	case t.Name == "datetime" && at.Nanosecond()%int(math.Pow10(9-t.Scale)) == 0:
		return row.Cell(appendInt64(nil, at.UnixMicro()))
	default:
		return nil
	}
}

func isASCII(text string) bool {
	return utf8.RuneCountInString(text) == len(text) && utf8.ValidString(text)
}

// needsFourBytes finds the characters that a session in utf8mb3 garbles, and invalid ones.
func needsFourBytes(character rune) bool { return character >= utf8.RuneError }

func (t Type) stringConstant(text string) row.Cell {
	fits := int64(utf8.RuneCountInString(text)) <= t.Length
	// swe7 is the one character set that lacks a part of ASCII.
	isKept := isASCII(text) && t.Charset != "swe7" || t.isUTF8() && !strings.ContainsFunc(text, needsFourBytes)
	switch {
	case !isKept:
		return nil
	case t.Name == "varchar" && fits, t.Name == "varbinary" && fits:
		return cellOf(text)
	case t.Name == "char" && fits:
		return cellOf(strings.TrimRight(text, " "))
	case t.Name == "binary" && fits:
		return cellOf(text + strings.Repeat("\x00", int(t.Length)-len(text)))
	case t.Name == "set" && text == "":
		return cellOf(text)
	case t.Name == "enum", t.Name == "set":
		return t.labelConstant(text)
	default:
		return nil
	}
}

// labelConstant takes a text that is just like a label. The server picks the first that its collation holds equal.
func (t Type) labelConstant(text string) row.Cell {
	// The catalog shows some characters as a question mark.
	if !isASCII(t.Full) || strings.ContainsAny(t.Full, `?\`) {
		return nil
	}
	labels := t.labels()
	first := slices.IndexFunc(labels, func(c statement.Constant) bool { return strings.EqualFold(c.Text, text) })
	if first < 0 || labels[first] != (statement.Constant{Form: statement.String, Text: text}) {
		return nil
	}
	return cellOf(text)
}
