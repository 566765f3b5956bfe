package textmatch

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"serac/internal/pgerror"
)

func checkLikePattern(pattern string) error {
	if trailing := len(pattern) - len(strings.TrimRight(pattern, `\`)); trailing%2 == 1 {
		return pgerror.New(pgerror.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
	}
	return nil
}

// LikeRegex turns a LIKE pattern into a regular expression. Without the group, DuckDB would turn it back.
func LikeRegex(pattern string) (string, error) {
	regex := []byte("(?s)(^")
	escaped := false
	for _, r := range pattern {
		switch {
		case escaped || !strings.ContainsRune(`\%_`, r):
			regex = append(regex, regexp.QuoteMeta(string(r))...)
			escaped = false
		case r == '\\':
			escaped = true
		default:
			regex = append(regex, map[rune]string{'%': ".*", '_': "."}[r]...)
		}
	}
	return string(regex) + "$)", checkLikePattern(pattern)
}

func escapeCharacter(escape string) (rune, error) {
	if utf8.RuneCountInString(escape) > 1 {
		return 0, pgerror.New(pgerror.InvalidEscapeSequence, "invalid escape string")
	}
	return append([]rune(escape), -1)[0], nil
}

// LikeEscape rewrites a pattern so that its escape is the backslash.
func LikeEscape(pattern, escape string) (string, error) {
	mark, err := escapeCharacter(escape)
	var rewritten []rune
	escaped := false
	for _, r := range pattern {
		switch {
		case escaped:
			rewritten = append(rewritten, r)
			escaped = false
		case r == mark:
			rewritten = append(rewritten, '\\')
			escaped = true
		case r == '\\':
			rewritten = append(rewritten, r, r)
		default:
			rewritten = append(rewritten, r)
		}
	}
	return string(rewritten), err
}

// SimilarRegex turns a pattern of SIMILAR TO into one of Postgres's regular expressions.
func SimilarRegex(pattern, escape string) (string, error) {
	mark, err := escapeCharacter(escape)
	var regex strings.Builder
	escaped := false
	inBrackets := false
	for _, r := range pattern {
		text := string(r)
		switch {
		case escaped && r == '"', inBrackets && r == '[':
			return "", pgerror.Unsupported("this pattern of SIMILAR TO")
		case escaped:
			text = `\` + text
			escaped = false
		case r == mark:
			text = ""
			escaped = true
		case r == '\\':
			text = `\\`
		case inBrackets || r == '[':
			inBrackets = r != ']'
		case strings.ContainsRune("%_(.^$", r):
			text = map[rune]string{'%': ".*", '_': ".", '(': "(?:", '.': `\.`, '^': `\^`, '$': `\$`}[r]
		}
		regex.WriteString(text)
	}
	return "^(?:" + regex.String() + ")$", err
}

// Like keeps the set of positions in the text up to which the pattern so far can match. The collation compares each
// run of characters between two wildcards as a whole.
func (s Search) Like(text, pattern string) (bool, error) {
	if err := checkLikePattern(pattern); err != nil {
		return false, err
	}
	reached := make([]bool, len(text)+1)
	reached[0] = true
	for _, token := range likeToken.FindAllString(pattern, -1) {
		next := make([]bool, len(reached))
		for at := range text + " " {
			if token == "%" && at > 0 {
				_, size := utf8.DecodeLastRuneInString(text[:at])
				next[at] = next[at-size]
			}
			if !reached[at] || s.isCancelled() {
				continue
			}
			for _, length := range s.tokenLengths(text[at:], token) {
				next[at+length] = true
			}
		}
		reached = next
	}
	return reached[len(text)], nil
}

var (
	likeToken   = regexp.MustCompile(`(?s)[%_]|(?:\\.|[^%_\\])+`)
	likeEscaped = regexp.MustCompile(`(?s)\\(.)`)
)

// tokenLengths returns how much of a text's start a token can match; for %, only the least.
func (s Search) tokenLengths(text, token string) []int {
	_, size := utf8.DecodeRuneInString(text)
	switch {
	case token == "%":
		return []int{0}
	case token != "_":
		return s.prefixes(text, likeEscaped.ReplaceAllString(token, "$1"))
	case size > 0:
		return []int{size}
	}
	return nil
}
