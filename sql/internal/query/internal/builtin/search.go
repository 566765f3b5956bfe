package builtin

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// search finds one text in another. Under a nondeterministic collation a match may have another length than what is
// looked for, so each substring is tried, as in Postgres.
type search struct {
	// collation is nil if only the same bytes match.
	collation *datum.Collation
	// done is closed when the query is cancelled, since trying each substring of a long text takes long.
	done func() <-chan struct{}
}

// search goes by the collation of the call's first argument.
func (c call) search() search {
	return search{scalar.ForEquality(c.Source, c.args[0].Type).Collation, c.Functions.Done}
}

func (c call) requireDeterministic(purpose string) {
	if !c.search().isExact() {
		scalar.Failf(pgerror.FeatureNotSupported, "nondeterministic collations are not supported for %s", purpose)
	}
}

// searchingText is guarded for a function whose template compares bytes.
func searchingText[T any](test, template string, f func(s search, text, wanted string, more T) (string, error)) implementation {
	return func(c call) scalar.Expr {
		s := c.search()
		inGo := try3(func(text, wanted string, more T) (string, error) { return f(s, text, wanted, more) })
		if s.isExact() {
			return c.guarded(test, template, inGo)
		}
		return c.computed(inGo)
	}
}

func (s search) isExact() bool { return s.collation == nil }

func (s search) equal(a, b string) bool {
	return a == b || !s.isExact() && s.collation.Compare(a, b) == 0
}

func (s search) isCancelled() bool {
	select {
	case <-s.done():
		return true
	default:
		return false
	}
}

// prefixes returns the length of each start of a text that equals wanted, shortest first.
func (s search) prefixes(text, wanted string) (lengths []int) {
	for end := range text + " " {
		if s.equal(text[:end], wanted) {
			lengths = append(lengths, end)
		}
	}
	return lengths
}

// find returns the longest of the matches that start first, or -1 twice. wanted is not empty.
func (s search) find(text, wanted string) (start, end int) {
	for start := range text {
		if s.isCancelled() {
			break
		}
		lengths := s.prefixes(text[start:], wanted)
		if len(lengths) > 0 && lengths[len(lengths)-1] > 0 {
			return start, start + lengths[len(lengths)-1]
		}
	}
	return -1, -1
}

func (s search) position(text, wanted string) int64 {
	if wanted == "" {
		return 1
	}
	start, _ := s.find(text, wanted)
	if start < 0 {
		return 0
	}
	return characters(text[:start]) + 1
}

func (s search) split(text, delimiter string) (parts []string) {
	switch {
	case delimiter == "":
		return []string{text}
	case s.isExact():
		return strings.Split(text, delimiter)
	}
	for {
		start, end := s.find(text, delimiter)
		if start < 0 {
			return append(parts, text)
		}
		parts = append(parts, text[:start])
		text = text[end:]
	}
}

// like keeps the set of places in the text up to which the pattern so far can match. The collation compares each
// run of characters between two wildcards as a whole.
func (s search) like(text, pattern string) (bool, error) {
	if err := checkLikePattern(pattern); err != nil {
		return false, err
	}
	reached := make([]bool, len(text)+1)
	reached[0] = true
	for _, token := range likeToken.FindAllString(pattern, -1) {
		next := make([]bool, len(reached))
		for place := range text + " " {
			if token == "%" && place > 0 {
				_, size := utf8.DecodeLastRuneInString(text[:place])
				next[place] = next[place-size]
			}
			if !reached[place] || s.isCancelled() {
				continue
			}
			for _, length := range s.tokenLengths(text[place:], token) {
				next[place+length] = true
			}
		}
		reached = next
	}
	return reached[len(text)], nil
}

var likeToken = regexp.MustCompile(`(?s)[%_]|(?:\\.|[^%_\\])+`)

// tokenLengths returns how much of a text's start a token can match; for %, only the least.
func (s search) tokenLengths(text, token string) []int {
	_, size := utf8.DecodeRuneInString(text)
	switch {
	case token == "%":
		return []int{0}
	case token != "_":
		return s.prefixes(text, backslashed.ReplaceAllString(token, "$1"))
	case size > 0:
		return []int{size}
	}
	return nil
}
