package datum

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"serac/internal/row"
)

// CaseRules are the ways in which collations map between upper and lower case.
type CaseRules byte

// The rules.
const (
	// SimpleCase maps each character to one other.
	SimpleCase CaseRules = iota
	// ASCIICase leaves all other characters as they are.
	ASCIICase
	// FullCase may change the length of a text, and looks at a character's neighbours.
	FullCase
	// TailoredCase is FullCase in a language that has rules of its own even for ASCII.
	TailoredCase
)

var turkic = regexp.MustCompile(`^(tr|az)($|[-_@])`)

// CaseRules tells how the collation maps case.
func (c *Collation) CaseRules() CaseRules {
	switch {
	case c.Provider == row.ICU && turkic.MatchString(c.Locale):
		return TailoredCase
	case c.Provider == row.ICU || c.Locale == fullUnicode:
		return FullCase
	case isASCIILocale(cmp.Or(c.Ctype, c.Locale)):
		return ASCIICase
	}
	return SimpleCase
}

// CaseMap has the functions lower, upper and initcap.
type CaseMap struct {
	Lower, Upper, Title func(string) string
}

// CaseMap returns the functions of a collation that has passed Check.
func (c *Collation) CaseMap() CaseMap { return c.caseMap() }

func (c *Collation) newCaseMap() CaseMap {
	switch c.CaseRules() {
	case ASCIICase:
		return byCharacter(func(r rune) bool { return r < utf8.RuneSelf })
	case SimpleCase:
		return byCharacter(func(rune) bool { return true })
	}
	m := CaseMap{Lower: c.opened().Lower, Upper: c.opened().Upper}
	words := icuWords
	if c.Provider != row.ICU {
		words = plainWords
	}
	m.Title = func(text string) string { return words.ReplaceAllStringFunc(text, m.titleWord) }
	return m
}

// byCharacter maps the characters that pass a test, and takes all others for no letters.
func byCharacter(isKnown func(rune) bool) CaseMap {
	convert := func(to int, r rune) rune {
		if !isKnown(r) {
			return r
		}
		return unicode.To(to, r)
	}
	all := func(to int) func(string) string {
		return func(text string) string { return strings.Map(func(r rune) rune { return convert(to, r) }, text) }
	}
	title := func(text string) string {
		to := unicode.UpperCase
		return strings.Map(func(r rune) rune {
			mapped := convert(to, r)
			to = unicode.UpperCase
			if isKnown(r) && unicode.IsLetter(r) || '0' <= r && r <= '9' {
				to = unicode.LowerCase
			}
			return mapped
		}, text)
	}
	return CaseMap{Lower: all(unicode.LowerCase), Upper: all(unicode.UpperCase), Title: title}
}

const wordPart = `(?:\pL[\pM\p{Cf}]*(?:['’.·]\pL[\pM\p{Cf}]*)*|\p{Nd}(?:['’.,;]\p{Nd})*)`

// DuckDB's ICU lacks the data to find words. icuWords has Unicode's rules for the scripts that have case: a word
// goes on over an underscore, and over some punctuation between two letters or two digits.
var (
	icuWords   = regexp.MustCompile(wordPart + `(?:` + wordPart + `|_)*`)
	plainWords = regexp.MustCompile(`[\pL\p{Nd}]+`)
)

func (m CaseMap) titleWord(word string) string {
	first, size := utf8.DecodeRuneInString(word)
	// The rest is lowered within the word, so that a final sigma is known for one.
	rest := strings.TrimPrefix(m.Lower(word), m.Lower(word[:size]))
	if unicode.ToTitle(first) != unicode.ToUpper(first) {
		return string(unicode.ToTitle(first)) + rest
	}
	// One letter may become several, as ß does.
	upper := m.Upper(word[:size])
	_, size = utf8.DecodeRuneInString(upper)
	return upper[:size] + m.Lower(upper[size:]) + rest
}
