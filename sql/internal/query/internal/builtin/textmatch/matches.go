package textmatch

import (
	"cmp"
	"regexp"
	"slices"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
)

// CheckParts refuses a text in which Postgres might match other parts than Go does.
// Whether it matches is never in doubt.
func (r *Regex) CheckParts(text string) error {
	if r.ambiguous {
		return pgerror.Unsupported("a regular expression with both greedy and non-greedy parts")
	}
	// Of two alternatives, Go takes the first, and Postgres the longest.
	if r.mirror != nil &&
		!slices.EqualFunc(r.FindAllStringSubmatchIndex(text, -1),
			r.mirror.FindAllStringSubmatchIndex(text, -1), slices.Equal) {
		return pgerror.Unsupported(
			"a regular expression whose alternatives can split a match among its groups in several ways")
	}
	return nil
}

// Groups returns the parts in parentheses of the first match, or else the whole match, or NULL.
func (r *Regex) Groups(text string) any {
	match := r.FindStringSubmatchIndex(text)
	if match == nil {
		return nil
	}
	return GroupsOf(match, text)
}

// GroupsOf is Groups for one of the Matches. A group that took no part in it is nil.
func GroupsOf(match []int, text string) (parts []any) {
	for i := min(2, len(match)-2); i < len(match); i += 2 {
		var part any
		if match[i] >= 0 {
			part = text[match[i]:match[i+1]]
		}
		parts = append(parts, part)
	}
	return parts
}

// AllMatches differs from Go's in that an empty match may follow right after another one.
func (r *Regex) AllMatches(text string) (all [][]int, err error) {
	for _, match := range r.FindAllStringSubmatchIndex(text, -1) {
		all = append(all, match)
		if match[1] == match[0] || r.anchored || !r.MatchString("") {
			continue
		}
		if next := r.FindStringSubmatchIndex(text[match[1]:]); next[1] == 0 {
			for i := range next {
				if next[i] >= 0 {
					next[i] = match[1]
				}
			}
			all = append(all, next)
		}
	}
	if len(all) > 0 && r.MatchString("") && r.anchored && all[0][1] > all[0][0] {
		err = pgerror.Unsupported("repeating an anchored regular expression that can match nothing")
	}
	return all, err
}

// Matches returns the first match, or all of them with the flag g.
func (r *Regex) Matches(text string) ([][]int, error) {
	if r.Global {
		return r.AllMatches(text)
	}
	return r.FindAllStringSubmatchIndex(text, 1), nil
}

var replacementToken = regexp.MustCompile(`\\[1-9&\\]|\$`)

// Replace is regexp_replace.
func (r *Regex) Replace(text, replacement string) (string, error) {
	template := replacementToken.ReplaceAllStringFunc(replacement, func(token string) string {
		return cmp.Or(map[string]string{"$": "$$", `\\`: `\`, `\&`: "${0}"}[token], "${"+token[1:]+"}")
	})
	found, err := r.Matches(text)
	var result []byte
	end := 0
	for _, match := range found {
		result = r.ExpandString(append(result, text[end:match[0]]...), template, text, match)
		end = match[1]
		if err := datum.CheckLength(int64(len(result) - end)); err != nil {
			return "", err
		}
	}
	return string(result) + text[end:], err
}

// Parts is regexp_split_to_array.
func (r *Regex) Parts(text string) any {
	var parts []any
	end := 0
	for _, match := range r.FindAllStringIndex(text, -1) {
		if match[0] < len(text) && match[1] > end {
			parts = append(parts, text[end:match[0]])
			end = match[1]
		}
	}
	return append(parts, text[end:])
}
