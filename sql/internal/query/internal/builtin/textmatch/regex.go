// Package textmatch finds patterns in text as Postgres does: regular expressions, LIKE, SIMILAR TO, and substrings
// under a collation. It works on values, and knows no SQL.
package textmatch

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode"

	"serac/internal/pgerror"
)

// Regex is one of Postgres's regular expressions, in the syntax that Go and DuckDB share.
type Regex struct {
	*regexp.Regexp
	pattern, flags string
	// Global is the flag g.
	Global bool
	// ambiguous means that Postgres might match another part of the text, though only if this matches too.
	ambiguous bool
	// anchored is set if it tests for the start or the end of the text or of a line.
	anchored bool
	// mirror tries the alternatives in the opposite order. It is nil without groups or alternatives.
	mirror *regexp.Regexp
}

func invalidRegex(reason string) error {
	return pgerror.New(pgerror.InvalidRegularExpression, "invalid regular expression: %s", reason)
}

// classes has what goes inside brackets for each class.
var classes = map[string]string{
	"d": `0-9`, "s": `\t-\r\x{85}\p{Z}`, "w": `\pL0-9_`,
	"[:digit:]": `0-9`, "[:space:]": `\t-\r\x{85}\p{Z}`,
	"[:word:]": `\pL0-9_`, "[:alpha:]": `\pL`, "[:alnum:]": `\pL0-9`,
	"[:upper:]": `\p{Lu}`, "[:lower:]": `\p{Ll}`, "[:xdigit:]": `0-9A-Fa-f`,
	"[:blank:]": `\t\p{Zs}`, "[:punct:]": `\pP`,
}

// asciiClasses take the place of those under a collation, such as "C", that knows no other letters.
var asciiClasses = map[string]string{
	"d": `0-9`, "s": `\t-\r\x20`, "w": `A-Za-z0-9_`,
	"[:digit:]": `0-9`, "[:space:]": `\t-\r\x20`, "[:word:]": `A-Za-z0-9_`,
	"[:alpha:]": `A-Za-z`, "[:alnum:]": `A-Za-z0-9`,
	"[:upper:]": `A-Z`, "[:lower:]": `a-z`, "[:xdigit:]": `0-9A-Fa-f`, "[:blank:]": `\t\x20`,
	"[:punct:]": `\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E`,
}

var (
	regexToken   = regexp.MustCompile(`(?s)\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\\.|\(\?.?|(?:[*+?]|\{\d[^}]*\}?)\??|.`)
	bracketToken = regexp.MustCompile(`(?s)\[:\w+:\]|\[[.=]|\\.|.`)
	regexOptions = regexp.MustCompile(`^\(\?([a-z]+)\)`)
	regexBounds  = regexp.MustCompile(`^\{(\d+)(?:,(\d*))?\}\??$`)
)

// regexWriter translates token by token, and keeps the first error.
type regexWriter struct {
	multiline, greedy, lazy bool
	classes                 map[string]string
	// foldsASCII has it write both cases of each ASCII letter, where the flag i would also fold other letters.
	foldsASCII bool
	err        error
}

// withBothCases adds the other case of each ASCII letter to what goes inside brackets.
func withBothCases(inside string) string {
	class, err := regexp.Compile("[" + inside + "]")
	if err != nil {
		return inside
	}
	if rest, endsInHyphen := strings.CutSuffix(inside, "-"); endsInHyphen {
		inside = rest + `\-`
	}
	for letter := 'a'; letter <= 'z'; letter++ {
		if both := string(letter) + string(unicode.ToUpper(letter)); class.MatchString(both) {
			inside += both
		}
	}
	return inside
}

func (w *regexWriter) refuse(token string) {
	if w.err == nil {
		w.err = pgerror.Unsupported("%s in a regular expression", token)
	}
}

func (w *regexWriter) escape(letter string) string {
	switch r := []rune(letter)[0]; {
	case strings.ContainsRune("afnrtv", r):
		return `\` + letter
	case r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r):
		return `\x{` + strconv.FormatInt(int64(r), 16) + `}`
	case strings.ContainsRune("bBceuUxmMyYDSW0123456789", r):
		w.refuse(`\` + letter)
	default:
		w.err = invalidRegex(`invalid escape \ sequence`)
	}
	return ""
}

func (w *regexWriter) bracket(inside string) string {
	inside, negated := strings.CutPrefix(inside, "^")
	inside = bracketToken.ReplaceAllStringFunc(inside, func(token string) string {
		switch class := w.classes[strings.TrimPrefix(token, `\`)]; {
		case len(token) > 1 && class != "":
			return class
		case token == "[" || token == "]":
			return `\` + token
		case token[0] == '[':
			w.refuse(token)
		case token[0] == '\\':
			return w.escape(token[1:])
		}
		return token
	})
	if w.foldsASCII {
		inside = withBothCases(inside)
	}
	if negated && w.multiline {
		return `[^\n` + inside + "]"
	} else if negated {
		return "[^" + inside + "]"
	}
	return "[" + inside + "]"
}

func (w *regexWriter) quantifier(token string) string {
	const maxRepeats = 255
	if token[0] == '{' {
		bounds := regexBounds.FindStringSubmatch(token)
		if bounds == nil {
			w.err = invalidRegex("invalid repetition count(s)")
			return ""
		}
		for _, bound := range bounds[1:] {
			if count, _ := strconv.Atoi(bound); count > maxRepeats {
				w.err = invalidRegex("invalid repetition count(s)")
			}
		}
	}
	isLazy := len(token) > 1 && strings.HasSuffix(token, "?")
	w.lazy = w.lazy || isLazy
	w.greedy = w.greedy || !isLazy
	return token
}

func (w *regexWriter) token(token string) string {
	switch {
	case token == `\A`:
		return token
	case token == `\Z`:
		return `\z`
	case token == `\` || token == "[":
		w.err = invalidRegex("it ends too early")
	case token[0] == '\\' && classes[token[1:]] != "":
		return w.bracket(token)
	case token[0] == '\\' && classes[strings.ToLower(token[1:])] != "":
		return "[^" + w.classes[strings.ToLower(token[1:])] + "]"
	case token[0] == '\\':
		return w.escape(token[1:])
	case token[0] == '[':
		return w.bracket(token[1 : len(token)-1])
	case strings.HasPrefix(token, "(?") && token != "(?:":
		w.refuse(token)
	case strings.ContainsAny(token[:1], "*+?") || token[0] == '{' && len(token) > 1:
		return w.quantifier(token)
	case token == "|":
		w.greedy = true
	case w.foldsASCII && len(token) == 1 && unicode.IsLetter(rune(token[0])):
		return "[" + strings.ToLower(token) + strings.ToUpper(token) + "]"
	}
	return token
}

// Compile translates a Postgres regular expression with its flags into one of Go, and compiles that. If onlyASCII is
// set, only ASCII characters count as letters, spaces or punctuation.
func Compile(pattern, flags string, onlyASCII bool) (*Regex, error) {
	r := &Regex{pattern: strings.Clone(pattern), flags: strings.Clone(flags)}
	if options := regexOptions.FindStringSubmatch(pattern); options != nil {
		pattern = pattern[len(options[0]):]
		flags += options[1]
	}
	w := regexWriter{classes: classes}
	caseless := ""
	for _, flag := range flags {
		switch flag {
		case 'g':
			r.Global = true
		case 'i', 'c':
			caseless = strings.Trim(string(flag), "c")
		case 'n', 'm', 's':
			w.multiline = flag != 's'
		case 'b', 'e', 'p', 'q', 't', 'w', 'x':
			w.refuse("the flag " + string(flag))
		default:
			return nil, pgerror.New(pgerror.InvalidParameterValue, `invalid regular expression option: "%c"`, flag)
		}
	}
	if strings.HasPrefix(pattern, "***") {
		w.refuse("***")
	}
	if onlyASCII {
		w.classes = asciiClasses
		w.foldsASCII = caseless != ""
		caseless = ""
	}
	mode := "s"
	if w.multiline {
		mode = "m"
	}
	translated := "(?" + mode + caseless + ")" + regexToken.ReplaceAllStringFunc(pattern, w.token)
	if w.err != nil {
		return nil, w.err
	}
	var err error
	if r.Regexp, err = regexp.Compile(translated); err != nil {
		return nil, invalidRegex(strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	r.anchored = slices.ContainsFunc(regexToken.FindAllString(pattern, -1), isAnchor)
	r.ambiguous = w.lazy && w.greedy
	if !w.lazy {
		r.Longest()
	}
	if r.NumSubexp() > 0 && strings.Contains(translated, "|") {
		r.mirror, err = mirrorOf(translated)
	}
	return r, err
}

func isAnchor(token string) bool { return slices.Contains([]string{"^", "$", `\A`, `\Z`}, token) }

func mirrorOf(pattern string) (*regexp.Regexp, error) {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	for pending := []*syntax.Regexp{tree}; len(pending) > 0; pending = append(pending[1:], pending[0].Sub...) {
		if pending[0].Op == syntax.OpAlternate {
			slices.Reverse(pending[0].Sub)
		}
	}
	mirror, err := regexp.Compile(tree.String())
	if err != nil {
		return nil, err
	}
	mirror.Longest()
	return mirror, nil
}

// Cache keeps the latest expression of one call, which is usually the same for all rows.
type Cache struct {
	OnlyASCII bool
	latest    atomic.Pointer[Regex]
}

// Compile compiles a pattern, or returns the latest result if the pattern and flags are the same. It is safe for
// concurrent use.
func (c *Cache) Compile(pattern, flags string) (*Regex, error) {
	if r := c.latest.Load(); r != nil && r.pattern == pattern && r.flags == flags {
		return r, nil
	}
	r, err := Compile(pattern, flags, c.OnlyASCII)
	if err != nil {
		return nil, err
	}
	c.latest.Store(r)
	return r, nil
}
