package statement

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Constant is the value that a statement gives a new column in all the rows that exist.
type Constant struct {
	Form Form
	Text string
}

// Form is how a Constant is written.
type Form int

// The forms.
const (
	// Unknown is any value that Serac cannot work out, or that differs between rows.
	Unknown Form = iota
	// Implicit is the type's own default, for a column that is NOT NULL.
	Implicit
	// Number has decimal digits, and perhaps a sign and a point.
	Number
	// Bits has binary digits.
	Bits
	// String is what was between quotes.
	String
)

var (
	numberText = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)$`)
	bitsText   = regexp.MustCompile(`^[01]{1,63}$`)
)

// attributeWords may follow a default. Anything else may be more of it, as a second string is.
var attributeWords = strings.Fields("NOT NULL COMMENT AFTER FIRST COLLATE VISIBLE INVISIBLE")

// constantOf reads the value of a new column that is Filled, from the definition after its name.
func constantOf(definition tokens) Constant {
	if definition.has("AUTO_INCREMENT", "SERIAL", "AS", "KEY", "CHECK", "REFERENCES", "ON") {
		return Constant{}
	}
	value, hasDefault := definition.after("DEFAULT")
	if !hasDefault {
		return Constant{Form: Implicit}
	}
	if value.has("DEFAULT") {
		return Constant{}
	}
	if end := slices.IndexFunc(value, func(t token) bool { return t.is(attributeWords...) }); end >= 0 {
		value = value[:end]
	}
	return value.constant()
}

// constant reads a literal that is all of the tokens.
func (ts tokens) constant() Constant {
	var bare strings.Builder
	for _, t := range ts {
		if t.quote != 0 {
			bare.WriteByte(t.quote)
		}
		bare.WriteString(t.text)
	}
	switch {
	case len(ts) == 1 && ts[0].isString() && !ts[0].doubtful:
		return Constant{Form: String, Text: ts[0].text}
	case len(ts) == 2 && ts[0].is("b") && ts[1].isString() && bitsText.MatchString(ts[1].text):
		return Constant{Form: Bits, Text: ts[1].text}
	case len(ts) == 1 && ts[0].is("TRUE"):
		return Constant{Form: Number, Text: "1"}
	case len(ts) == 1 && ts[0].is("FALSE"):
		return Constant{Form: Number, Text: "0"}
	case numberText.MatchString(bare.String()):
		return Constant{Form: Number, Text: bare.String()}
	default:
		return Constant{}
	}
}

// mayMisread reports whether the server may have taken a string for another value, given the text with its quotes.
func (d Dialect) mayMisread(quoted string) bool {
	return strings.Contains(quoted, `\`) && !d.NoBackslashEscapes ||
		len(quoted) == len("''") && d.EmptyIsNull ||
		utf8.RuneCountInString(quoted) != len(quoted) && d.Recodes
}

// Literals reads a list such as "-1,NULL,'a'", as information_schema shows the values of a partition or an ENUM.
// It leaves out NULL.
func Literals(list string) (values []Constant, hasNull bool) {
	for _, part := range (Dialect{}).tokenize(list, len(list)).split() {
		if len(part) == 1 && part[0].is("NULL") {
			hasNull = true
		} else {
			values = append(values, part.constant())
		}
	}
	return values, hasNull
}
