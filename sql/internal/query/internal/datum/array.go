package datum

import (
	"bytes"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"serac/internal/pgerror"
)

// ErrDimensions refuses arrays that a list cannot stand for.
func ErrDimensions() *pgerror.Error {
	return pgerror.Unsupported("an array with several dimensions or with bounds of its own")
}

// FormatOpaqueArray returns the text of an array type whose elements are known only by their text.
func FormatOpaqueArray(array Type, values []any) string {
	delimiter := ","
	if array.OID == pgtype.BoxArrayOID {
		delimiter = ";"
	}
	return string(appendArray(nil, Text, values, delimiter, nil))
}

func appendArray(to []byte, element Type, values []any, delimiter string, zone *time.Location) []byte {
	to = append(to, '{')
	for i, value := range values {
		if i > 0 {
			to = append(to, delimiter...)
		}
		if value == nil {
			to = append(to, "NULL"...)
			continue
		}
		start := len(to)
		to = AppendText(to, element, value, zone)
		text := to[start:]
		if len(text) == 0 || bytes.ContainsAny(text, `{}"\`+spaces+delimiter) || bytes.EqualFold(text, []byte("NULL")) {
			to = append(to[:start], `"`+elementEscaper.Replace(string(text))+`"`...)
		}
	}
	return append(to, '}')
}

var elementEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func parseArray(element Type, text string, clock Clock) (any, error) {
	malformed := func() error {
		return pgerror.New(pgerror.InvalidTextRepresentation, `malformed array literal: "%s"`, text)
	}
	rest, opened := strings.CutPrefix(strings.Trim(text, spaces), "{")
	rest = strings.TrimLeft(rest, spaces)
	switch {
	case !opened && strings.HasPrefix(rest, "[") && strings.Contains(rest, "]="),
		opened && strings.HasPrefix(rest, "{"):
		return nil, ErrDimensions()
	case !opened:
		return nil, malformed()
	case rest == "}":
		return []any{}, nil
	}
	var values []any
	for {
		word, literal, after, ok := scanElement(strings.TrimLeft(rest, spaces))
		if !ok || after[0] == '}' && len(after) > 1 {
			return nil, malformed()
		}
		var value any
		if literal || !strings.EqualFold(word, "NULL") {
			var err error
			if value, err = Parse(element, word, clock); err != nil {
				return nil, err
			}
		}
		values = append(values, value)
		rest = after[1:]
		if after[0] == '}' {
			return values, nil
		}
	}
}

// scanElement reads up to a comma or the closing brace. An element with quotes or escapes is literal.
func scanElement(text string) (word string, literal bool, rest string, ok bool) {
	var scanned []byte
	rest, quoted := strings.CutPrefix(text, `"`)
	literal = quoted
	// significant leaves out the spaces after a bare element.
	for significant := 0; rest != ""; rest = rest[1:] {
		c := rest[0]
		switch {
		case c == '\\' && len(rest) > 1:
			rest = rest[1:]
			literal = true
			scanned = append(scanned, rest[0])
			significant = len(scanned)
		case quoted && c == '"':
			rest = strings.TrimLeft(rest[1:], spaces)
			return string(scanned), true, rest, strings.IndexAny(rest, ",}") == 0
		case !quoted && strings.IndexByte(`,}{"`, c) >= 0:
			return string(scanned[:significant]), literal, rest, significant > 0 && (c == ',' || c == '}')
		default:
			scanned = append(scanned, c)
			if strings.IndexByte(spaces, c) < 0 {
				significant = len(scanned)
			}
		}
	}
	return "", false, "", false
}
