package datum

import (
	"fmt"
	"strings"
)

// intervalFields names the bits in an interval's modifier, from the largest unit down.
var intervalFields = []struct {
	bit  int32
	name string
}{{1 << 2, "year"}, {1 << 1, "month"}, {1 << 3, "day"}, {1 << 10, "hour"}, {1 << 11, "minute"}, {1 << 12, "second"}}

// Spelled is the type with its modifier, as format_type gives it.
func (t Type) Spelled() string {
	name := t.String()
	switch {
	case t.Array:
		return t.Element().Spelled() + "[]"
	case t.Is(Char) && t.Modifier < 0:
		return "bpchar"
	case t.Modifier < 0 || t.Opaque != "":
		return name
	case t.Is(Numeric):
		precision, scale := NumericModifier(t.Modifier)
		return fmt.Sprintf("%s(%d,%d)", name, precision, scale)
	case t.Is(Varchar, Char):
		return fmt.Sprintf("%s(%d)", name, t.Modifier-4)
	case t.Is(Duration):
		return name + spellIntervalModifier(t.Modifier)
	case t.Is(Time, Timestamp, Timestamptz):
		return strings.Replace(name, " ", fmt.Sprintf("(%d) ", t.Modifier), 1)
	default:
		return name
	}
}

func spellIntervalModifier(modifier int32) (text string) {
	const allFields, anyPrecision = 0x7FFF, 0xFFFF
	var names []string
	for _, field := range intervalFields {
		if modifier>>16 != allFields && modifier>>16&field.bit != 0 {
			names = append(names, field.name)
		}
	}
	if len(names) > 0 {
		text = " " + names[0]
	}
	if len(names) > 1 {
		text += " to " + names[len(names)-1]
	}
	if precision := modifier & anyPrecision; precision != anyPrecision {
		text += fmt.Sprintf("(%d)", precision)
	}
	return text
}
