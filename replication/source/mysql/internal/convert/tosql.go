package convert

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"unicode/utf8"

	"github.com/google/uuid"

	"serac/internal/row"
)

var (
	numberText   = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	temporalText = regexp.MustCompile(`^(\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?|-?\d{2,3}:\d\d:\d\d(\.\d+)?)$`)
	addressText  = regexp.MustCompile(`^[0-9a-f.:-]+$`)
	wordText     = regexp.MustCompile(`^\w+$`)
)

// Text is SQL for a value in the form that TextToSQL takes. For an ENUM that is its number, by which it sorts.
func (t Type) Text(quoted string) string {
	switch t.family() {
	case "char", "text", "binary", "bytes":
		return quoted
	case "enum", "bit":
		return "CONCAT(" + quoted + "+0)"
	default:
		return "CONCAT(" + t.exactText(quoted) + ")"
	}
}

// TextToSQL returns SQL for a value that Text has given. It compares with the column as the column's values do.
func (t Type) TextToSQL(text []byte) (_ string, valid bool) {
	switch t.family() {
	case "char", "text":
		return fmt.Sprintf("_%s x'%x'", t.Charset, text), wordText.MatchString(t.Charset)
	case "binary", "bytes":
		return fmt.Sprintf("_binary x'%x'", text), true
	case "date", "datetime", "timestamp":
		return "'" + string(text) + "'", temporalText.Match(text)
	case "time":
		return "CAST('" + string(text) + "' AS TIME(6))", temporalText.Match(text)
	case "uuid", "inet4", "inet6":
		return "'" + string(text) + "'", addressText.Match(text)
	case "float", "double":
		number, valid := parseScaled(text)
		return strconv.FormatFloat(number, 'e', -1, 64), valid
	default:
		return string(text), numberText.Match(text)
	}
}

// CellToSQL returns SQL that equals the values that are stored as a cell, and perhaps others. It lets the server use an
// index on the column, whose collation it needs for that.
func (t Type) CellToSQL(cell row.Cell, collation string) (_ string, found bool) {
	if cell.IsUnchanged() {
		return "", false
	}
	// Of the dates that are stored as NULL, only this one is common.
	if cell.IsNull() {
		return "'0000-00-00'", t.HasDate()
	}
	value := cell.Value()
	if printValue := t.printer(); printValue != nil {
		return t.TextToSQL(printValue(nil, value))
	}
	switch t.family() {
	case "char", "text", "enum", "set":
		return t.stringToSQL(value, collation)
	case "bit":
		return strconv.FormatUint(bigEndian(value), 10), len(value) <= 8
	case "uuid":
		return t.TextToSQL([]byte(uuid.UUID(value).String()))
	case "inet4", "inet6":
		address, err := netip.ParseAddr(string(value))
		if err != nil || address.Is4() != (t.Name == "inet4") {
			return "", false
		}
		return t.TextToSQL(value)
	case "json":
		return "", false
	default:
		return t.TextToSQL(value)
	}
}

func (t Type) stringToSQL(text []byte, collation string) (_ string, found bool) {
	switch t.Charset {
	case "", "binary":
		return fmt.Sprintf("_binary x'%x'", text), true
	case "utf8mb4":
		return fmt.Sprintf("_utf8mb4 x'%x'", text), utf8.Valid(text)
	default:
		sql := fmt.Sprintf("CONVERT(_utf8mb4 x'%x' USING %s) COLLATE %s", text, t.Charset, collation)
		return sql, utf8.Valid(text) && wordText.MatchString(t.Charset) && wordText.MatchString(collation)
	}
}

// HasDate reports whether the type admits dates that do not exist, which are stored as NULL.
func (t Type) HasDate() bool {
	return t.Name == "date" || t.Name == "datetime" || t.Name == "timestamp"
}

// CountLabels counts those of an ENUM.
func (t Type) CountLabels() int { return len(quotedLabel.FindAllStringIndex(t.Full, -1)) }

var quotedLabel = regexp.MustCompile(`(?s)'(?:[^']|'')*'`)
