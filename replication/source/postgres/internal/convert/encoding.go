package convert

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// A byte that has no UTF-8 form becomes the private-use character standIns + byte. Unlike one replacement
// character for all, that keeps different keys apart, lets joins match as on the source, and leads back to a name's
// bytes.
const (
	standIns                  = 0x10DC00
	firstStandIn, lastStandIn = standIns + 0x80, standIns + 0xFF
	// standInPrefix starts the UTF-8 of each of them.
	standInPrefix = "\xf4\x8d"
)

// In the EUC encodings, these two bytes start the characters of further sets.
const singleShift2, singleShift3 = 0x8E, 0x8F

// Encoding converts between a database's encoding and UTF-8. The nil one is UTF-8.
//
// In every server encoding, a byte below 128 is that ASCII character and never a part of another. So a whole
// statement, JSON document or array can be converted without parsing it.
type Encoding struct {
	name string
	// characters has the text of each code. It is nil for SQL_ASCII, whose text is taken for UTF-8 wherever it is that.
	characters map[string]character
	// codes leads back from the text of each character that is no duplicate.
	codes         map[string]string
	hasDuplicates bool
}

type character struct {
	text string
	// isDuplicate is set if the character has another code too, to which its text converts back.
	isDuplicate bool
}

// SQLASCII is the encoding of a database that takes any bytes.
var SQLASCII = &Encoding{name: "SQL_ASCII"}

// Mapping is what a server makes of one code: its Text in UTF-8, and the code that this converts Back to.
type Mapping struct{ Code, Text, Back string }

// NewEncoding builds an encoding from its mappings, which must cover every code beyond ASCII that has one.
func NewEncoding(name string, mappings []Mapping) *Encoding {
	e := &Encoding{name: name, characters: map[string]character{}, codes: map[string]string{}}
	for _, m := range mappings {
		isDuplicate := m.Back != m.Code
		e.characters[m.Code] = character{text: m.Text, isDuplicate: isDuplicate}
		if isDuplicate {
			e.hasDuplicates = true
		} else {
			e.codes[m.Text] = m.Code
		}
	}
	return e
}

// Name is the one that Postgres has for it.
func (e *Encoding) Name() string {
	if e == nil {
		return "UTF8"
	}
	return e.name
}

// IsPlain reports whether text is sure to need no conversion.
func (e *Encoding) IsPlain(text []byte) bool {
	switch e {
	case nil:
		return utf8.Valid(text)
	case SQLASCII:
		return utf8.Valid(text) && !bytes.Contains(text, []byte(standInPrefix))
	default:
		return !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
	}
}

// Decode converts names and messages to UTF-8, so that Encode gives back the same bytes.
func (e *Encoding) Decode(text string) string {
	decoded, _ := e.appendUTF8(nil, []byte(text), true)
	return string(decoded)
}

// appendUTF8 is exact unless it has used stand-ins. If it must be reversible, it uses them for duplicates too.
func (e *Encoding) appendUTF8(to, text []byte, reversible bool) (_ []byte, exact bool) {
	exact = true
	for len(text) > 0 {
		if text[0] < utf8.RuneSelf {
			to = append(to, text[0])
			text = text[1:]
			continue
		}
		code := text[:e.codeLength(text)]
		text = text[len(code):]
		var found bool
		if to, found = e.appendCharacter(to, code, reversible); found {
			continue
		}
		exact = false
		for _, b := range code {
			to = utf8.AppendRune(to, standIns+rune(b))
		}
	}
	return to, exact
}

func (e *Encoding) appendCharacter(to, code []byte, reversible bool) (_ []byte, found bool) {
	if e == nil || e == SQLASCII {
		// In SQL_ASCII, the stand-ins themselves need stand-ins, or two keys could meet.
		first, _ := utf8.DecodeRune(code)
		if len(code) == 1 || e == SQLASCII && isStandIn(first) {
			return to, false
		}
		return append(to, code...), true
	}
	c, found := e.characters[string(code)]
	if !found || c.isDuplicate && reversible {
		return to, false
	}
	return append(to, c.text...), true
}

func isStandIn(r rune) bool { return r >= firstStandIn && r <= lastStandIn }

// codeLength measures the character at the start of text, which is not ASCII. It is 1 for one that is cut short.
func (e *Encoding) codeLength(text []byte) int {
	length := 2
	switch {
	case e == nil || e == SQLASCII:
		_, length = utf8.DecodeRune(text)
		return length
	case !strings.HasPrefix(e.name, "EUC_"):
		return 1
	case text[0] == singleShift2 && e.name == "EUC_TW":
		length = 4
	case text[0] == singleShift3:
		length = 3
	}
	if length > len(text) || slices.Min(text[:length]) < utf8.RuneSelf {
		return 1
	}
	return length
}

// Encode undoes Decode. It fails if the encoding lacks a character.
func (e *Encoding) Encode(text string) (_ string, ok bool) {
	if e == nil {
		return text, true
	}
	encoded := make([]byte, 0, len(text))
	for text != "" {
		first, length := utf8.DecodeRuneInString(text)
		switch {
		case isStandIn(first):
			encoded = append(encoded, byte(first-standIns))
		case first < utf8.RuneSelf || e == SQLASCII:
			encoded = append(encoded, text[:length]...)
		default:
			// EUC_JIS_2004 has single codes for some letters with a combining mark.
			_, markLength := utf8.DecodeRuneInString(text[length:])
			if e.codes[text[:length+markLength]] != "" {
				length += markLength
			}
			code, found := e.codes[text[:length]]
			if !found {
				return "", false
			}
			encoded = append(encoded, code...)
		}
		text = text[length:]
	}
	return string(encoded), true
}

// HasDuplicates reports whether two codes may give the same text, as in EUC_JP.
func (e *Encoding) HasDuplicates() bool { return e != nil && e.hasDuplicates }

// ContainsDuplicate reports whether other bytes would give the same UTF-8 as text does.
func (e *Encoding) ContainsDuplicate(text []byte) bool {
	for len(text) > 0 && e.HasDuplicates() {
		length := e.codeLength(text)
		if e.characters[string(text[:length])].isDuplicate {
			return true
		}
		text = text[length:]
	}
	return false
}

// CodePrefixes lists the starts of an encoding's codes beyond ASCII. Each is followed by one more byte above 127.
// It returns nil for an encoding of several bytes whose form is not known.
func CodePrefixes(name string, mostBytes int) [][]byte {
	if mostBytes == 1 {
		return [][]byte{{}}
	}
	rowsOf := func(set ...byte) (prefixes [][]byte) {
		for row := byte(0xA1); row <= 0xFE; row++ {
			prefixes = append(prefixes, append(slices.Clone(set), row))
		}
		return prefixes
	}
	switch name {
	case "EUC_CN", "EUC_KR":
		return rowsOf()
	case "EUC_JP", "EUC_JIS_2004":
		return slices.Concat(rowsOf(), [][]byte{{singleShift2}}, rowsOf(singleShift3))
	case "EUC_TW":
		prefixes := rowsOf()
		for plane := byte(0xA1); plane <= 0xA7; plane++ {
			prefixes = append(prefixes, rowsOf(singleShift2, plane)...)
		}
		return prefixes
	default:
		return nil
	}
}
