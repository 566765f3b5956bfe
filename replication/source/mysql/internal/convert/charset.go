package convert

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"serac/internal/row"
)

// Charset turns text into UTF-8.
type Charset struct {
	// unitBytes is set for the other forms of Unicode.
	unitBytes                int
	littleEndian, surrogates bool

	// single and longer have the server's own mapping, with noCharacter for a code that it cannot map.
	single  [256]rune
	longer  map[uint32]rune
	gb18030 bool
}

const (
	noCharacter  = -1
	maxCodeBytes = 4
)

// utf8Charset, the nil one, is for text that should be UTF-8 already.
var utf8Charset *Charset

// UnicodeCharset returns a character set that needs no mapping from the server.
func UnicodeCharset(name string) (_ *Charset, found bool) {
	switch name {
	case "", "binary", "utf8", "utf8mb3", "utf8mb4":
		return utf8Charset, true
	case "ucs2", "utf16", "utf16le":
		return &Charset{unitBytes: 2, littleEndian: name == "utf16le", surrogates: name != "ucs2"}, true
	case "utf32":
		return &Charset{unitBytes: 4}, true
	default:
		return nil, false
	}
}

var multibyteCharsets = []string{"big5", "cp932", "eucjpms", "euckr", "gb18030", "gb2312", "gbk", "sjis", "ujis"}

func isMultibyte(name string) bool { return slices.Contains(multibyteCharsets, name) }

// MappingQuery lists each code that may be a character of a set, and its UTF-8, both in hex.
// The name must be a plain word.
func MappingQuery(name string) string {
	codes := "SELECT CHAR(n) AS code FROM bytes"
	if isMultibyte(name) {
		codes += " UNION ALL SELECT CHAR(a.n, b.n) FROM bytes a, bytes b WHERE a.n > 127 AND b.n > 63"
	}
	switch name {
	case "ujis", "eucjpms":
		codes += " UNION ALL SELECT CHAR(143, a.n, b.n) FROM bytes a, bytes b WHERE a.n > 160 AND b.n > 160"
	case "gb18030":
		codes += " UNION ALL SELECT CHAR(129 + a.n, 48 + b.n, c.n, 48 + d.n) " +
			"FROM digits a, digits b, bytes c, digits d" +
			" WHERE a.n < 4 AND b.n < 10 AND c.n > 128 AND d.n < 10"
	}
	digits := "SELECT 0 AS n"
	for n := 1; n < 16; n++ {
		digits += fmt.Sprint(" UNION ALL SELECT ", n)
	}
	const query = `WITH digits AS (%s), bytes AS (SELECT 16 * a.n + b.n AS n FROM digits a, digits b)
		SELECT HEX(code), HEX(CONVERT(CONVERT(code USING %[3]s) USING utf8mb4)) FROM (%[2]s) codes
		WHERE CHAR_LENGTH(CONVERT(code USING %[3]s)) = 1 AND HEX(CONVERT(code USING %[3]s)) = HEX(code)`
	return fmt.Sprintf(query, digits, codes, name)
}

// MappedCharset builds a character set from the publisher's answer to MappingQuery.
func MappedCharset(name string, mapping [][]string) (*Charset, error) {
	c := &Charset{longer: map[uint32]rune{}, gb18030: name == "gb18030"}
	for i := range c.single {
		c.single[i] = noCharacter
	}
	for _, pair := range mapping {
		code, character, ok := parseMapping(pair)
		if !ok {
			return nil, fmt.Errorf("the publisher has sent an invalid mapping of character set %s: %q", name, pair)
		}
		if len(code) == 1 {
			c.single[code[0]] = character
		} else {
			c.longer[uint32(bigEndian(code))] = character
		}
	}
	return c, nil
}

func parseMapping(pair []string) (code []byte, character rune, ok bool) {
	if len(pair) != 2 {
		return nil, 0, false
	}
	code, err := hex.DecodeString(pair[0])
	if err != nil || len(code) == 0 || len(code) > maxCodeBytes {
		return nil, 0, false
	}
	converted, err := hex.DecodeString(pair[1])
	if err != nil {
		return nil, 0, false
	}
	character, size := utf8.DecodeRune(converted)
	invalid := character == utf8.RuneError && size <= 1
	// The server writes a question mark for what Unicode lacks.
	replaced := character == '?' && code[0] != '?'
	if invalid || replaced {
		character = noCharacter
	}
	return code, character, true
}

func (c *Charset) comma() []byte {
	switch {
	case c == nil || c.unitBytes == 0:
		return []byte(",")
	case c.littleEndian:
		return []byte(",\x00")
	default:
		return []byte("\x00\x00\x00,")[4-c.unitBytes:]
	}
}

// Append converts text. Like the server, it writes a question mark for what Unicode lacks.
func (c *Charset) Append(to, text []byte) (_ []byte, exact bool) {
	if c == nil {
		if utf8.Valid(text) {
			return append(to, text...), true
		}
		return append(to, bytes.ToValidUTF8(text, []byte("?"))...), false
	}
	exact = true
	for len(text) > 0 {
		character, size := c.next(text)
		if !utf8.ValidRune(character) {
			character = '?'
			exact = false
		}
		to = utf8.AppendRune(to, character)
		text = text[size:]
	}
	return to, exact
}

func (c *Charset) appendCell(to row.Row, text []byte) (row.Row, error) {
	to, mark := to.Open()
	to, exact := c.Append(to, text)
	to.Close(mark)
	if !exact {
		return to, Unrepresentable(fmt.Sprintf("0x%X", text))
	}
	return to, nil
}

// next decodes the first character of a text that is not empty.
func (c *Charset) next(text []byte) (_ rune, size int) {
	if c.unitBytes > 0 {
		first := c.unit(text)
		if c.surrogates && utf16.IsSurrogate(first) && len(text) >= 4 {
			if pair := utf16.DecodeRune(first, c.unit(text[2:])); pair != utf8.RuneError {
				return pair, 4
			}
		}
		return first, min(c.unitBytes, len(text))
	}
	if character := c.single[text[0]]; character != noCharacter {
		return character, 1
	}
	for size = 2; size <= min(len(text), maxCodeBytes); size++ {
		if character, found := c.longer[uint32(bigEndian(text[:size]))]; found {
			return character, size
		}
	}
	if c.gb18030 && len(text) >= 4 && text[0] >= 0x90 && text[1] <= '9' {
		return gb18030Supplementary(text), 4
	}
	return noCharacter, 1
}

// gb18030Supplementary decodes a character beyond Unicode's first plane. Those are counted off from the code 90308130.
func gb18030Supplementary(code []byte) rune {
	index := rune(code[0] - 0x90)
	index = index*10 + rune(code[1]-'0')
	index = index*126 + rune(code[2]-0x81)
	index = index*10 + rune(code[3]-'0')
	return 0x10000 + index
}

func (c *Charset) unit(text []byte) rune {
	switch {
	case len(text) < c.unitBytes:
		return noCharacter
	case c.littleEndian:
		return rune(littleEndian(text[:c.unitBytes]))
	default:
		return rune(bigEndian(text[:c.unitBytes]))
	}
}
