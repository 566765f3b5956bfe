package textmatch

import (
	"strings"
	"unicode/utf8"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
)

// Search finds one text in another. Under a nondeterministic collation a match may have another length than what is
// looked for, so each substring is tried, as in Postgres.
type Search struct {
	// Collation is nil if only the same bytes match.
	Collation *datum.Collation
	// Done is closed when the query is cancelled, since trying each substring of a long text takes long.
	Done func() <-chan struct{}
}

// IsExact reports whether only the same bytes match.
func (s Search) IsExact() bool { return s.Collation == nil }

// Equal compares two whole texts.
func (s Search) Equal(a, b string) bool {
	return a == b || !s.IsExact() && s.Collation.Compare(a, b) == 0
}

func (s Search) isCancelled() bool {
	select {
	case <-s.Done():
		return true
	default:
		return false
	}
}

// prefixes returns the length of each start of a text that equals wanted, shortest first.
func (s Search) prefixes(text, wanted string) (lengths []int) {
	for end := range text + " " {
		if s.Equal(text[:end], wanted) {
			lengths = append(lengths, end)
		}
	}
	return lengths
}

// find returns the longest of the matches that start first, or -1 twice. wanted is not empty.
func (s Search) find(text, wanted string) (start, end int) {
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

// Position is strpos.
func (s Search) Position(text, wanted string) int64 {
	if wanted == "" {
		return 1
	}
	start, _ := s.find(text, wanted)
	if start < 0 {
		return 0
	}
	return int64(utf8.RuneCountInString(text[:start])) + 1
}

// Split returns the parts between the delimiters.
func (s Search) Split(text, delimiter string) (parts []string) {
	switch {
	case delimiter == "":
		return []string{text}
	case s.IsExact():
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

// SplitPart is split_part.
func (s Search) SplitPart(text, delimiter string, n int64) (string, error) {
	parts := s.Split(text, delimiter)
	switch {
	case n == 0:
		return "", pgerror.New(pgerror.InvalidParameterValue, "field position must not be zero")
	case max(n, -n) > int64(len(parts)):
		return "", nil
	case n < 0:
		return parts[int64(len(parts))+n], nil
	}
	return parts[n-1], nil
}

// Replace is replace.
func (s Search) Replace(text, old, replacement string) (string, error) {
	parts := s.Split(text, old)
	if err := datum.CheckLength(int64(len(parts)-1) * int64(len(replacement))); err != nil {
		return "", err
	}
	return strings.Join(parts, replacement), nil
}
