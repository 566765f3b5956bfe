package builtin

import (
	"fmt"
	"regexp"
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

func negatedBy(name string, condition scalar.Expr) scalar.Expr {
	if name[0] == '!' {
		return scalar.Not(condition)
	}
	return condition
}

func checkLikePattern(pattern string) error {
	if trailing := len(pattern) - len(strings.TrimRight(pattern, `\`)); trailing%2 == 1 {
		return pgerror.New(pgerror.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
	}
	return nil
}

// likeRegex turns a LIKE pattern into a regular expression. Without the group, DuckDB would turn it back.
func likeRegex(pattern string) (string, error) {
	regex, escaped := []byte("(?s)(^"), false
	for _, r := range pattern {
		switch {
		case escaped || !strings.ContainsRune(`\%_`, r):
			regex, escaped = append(regex, regexp.QuoteMeta(string(r))...), false
		case r == '\\':
			escaped = true
		default:
			regex = append(regex, map[rune]string{'%': ".*", '_': "."}[r]...)
		}
	}
	return string(regex) + "$)", checkLikePattern(pattern)
}

func like(c call) scalar.Expr {
	// A char(n) keeps its padding here.
	text := scalar.Expr{SQL: c.args[0].SQL, Type: datum.Text}.WithCollation(c.args[0].Type.Collation)
	pattern := c.args[1]
	if strings.HasSuffix(c.name, "*") {
		c.requireDeterministic("ILIKE")
		text, pattern = Call(c.Builder, "lower", []scalar.Expr{text}, nil), Call(c.Builder, "lower", []scalar.Expr{pattern}, nil)
	}
	if search := c.search(); !search.isExact() {
		return negatedBy(c.name, c.with(text, pattern).computed(try2(search.like)))
	}
	// DuckDB's LIKE has no escape by default, and backtracks on a pattern with _ and several %.
	if known, isKnown := pattern.Value.(string); isKnown && !strings.Contains(known, `\`) && (!strings.Contains(known, "_") || strings.Count(known, "%") <= 2) {
		return negatedBy(c.name, c.with(text, pattern).native("$1 LIKE $2"))
	}
	regex := c.with(pattern).returning(datum.Text).computed(try1(likeRegex))
	return negatedBy(c.name, c.with(text, regex).native("regexp_matches($1, $2)"))
}

func escapeCharacter(escape string) (rune, error) {
	if characters(escape) > 1 {
		return 0, pgerror.New(pgerror.InvalidEscapeSequence, "invalid escape string")
	}
	return append([]rune(escape), -1)[0], nil
}

// likeEscape rewrites a pattern so that its escape is the backslash.
func likeEscape(pattern, escape string) (string, error) {
	mark, err := escapeCharacter(escape)
	var rewritten []rune
	escaped := false
	for _, r := range pattern {
		switch {
		case escaped:
			rewritten, escaped = append(rewritten, r), false
		case r == mark:
			rewritten, escaped = append(rewritten, '\\'), true
		case r == '\\':
			rewritten = append(rewritten, r, r)
		default:
			rewritten = append(rewritten, r)
		}
	}
	return string(rewritten), err
}

// similarRegex turns a pattern of SIMILAR TO into one of Postgres's regular expressions.
func similarRegex(pattern, escape string) (string, error) {
	mark, err := escapeCharacter(escape)
	var regex strings.Builder
	escaped, inBrackets := false, false
	for _, r := range pattern {
		text := string(r)
		switch {
		case escaped && r == '"', inBrackets && r == '[':
			return "", pgerror.Unsupported("this pattern of SIMILAR TO")
		case escaped:
			text, escaped = `\`+text, false
		case r == mark:
			text, escaped = "", true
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

// knowsOnlyASCII reports whether the call's collation has no letters beyond ASCII.
func (c call) knowsOnlyASCII() bool {
	return scalar.UsedCollation(c.Source, c.args[0].Type).CaseRules() == datum.ASCIICase
}

// matches takes the text, the pattern and the flags.
func matches(c call) scalar.Expr {
	c.requireDeterministic("regular expressions")
	if pattern, isKnown := c.args[1].Value.(string); isKnown && c.args[2].Value != nil {
		r, err := compileRegex(pattern, as[string](c.args[2].Value), c.knowsOnlyASCII())
		if err == nil && !r.global {
			// As in likeRegex, the group keeps DuckDB from backtracking.
			return c.with(c.args[0], scalar.Text("("+r.String()+")")).native("regexp_matches($1, $2)")
		}
	}
	return c.withRegex(2, func(r *regex, text string, _ []any) (any, error) { return r.MatchString(text), nil })
}

// withRegex calls f with the pattern of the second argument, and the flags of the given one.
func (c call) withRegex(flags int, f func(r *regex, text string, args []any) (any, error)) scalar.Expr {
	c.requireDeterministic("regular expressions")
	cache := regexCache{onlyASCII: c.knowsOnlyASCII()}
	// Calls with different constants must not share a cache.
	c.signature += fmt.Sprintf(" %q %q", c.args[1].Value, c.args[flags].Value)
	return c.computed(func(args []any) (any, error) {
		r, err := cache.compile(as[string](args[1]), as[string](args[flags]))
		switch {
		case err != nil:
			return nil, err
		case r.global && c.name != "regexp_replace" && c.name != "regexp_matches":
			return nil, invalidParameter(`%s() does not support the "global" option`, c.name)
		case r.ambiguous && !c.result.Is(datum.Bool):
			return nil, pgerror.Unsupported("a regular expression with both greedy and non-greedy parts")
		case !c.result.Is(datum.Bool) && r.splitsTwoWays(as[string](args[0])):
			return nil, pgerror.Unsupported("a regular expression whose alternatives can split a match among its groups in several ways")
		}
		return f(r, as[string](args[0]), args)
	})
}

func searching(f func(r *regex, text string) any) implementation {
	return withDefaults(3, func(c call) scalar.Expr {
		return c.withRegex(2, func(r *regex, text string, _ []any) (any, error) { return f(r, text), nil })
	}, scalar.Text(""))
}

// groups returns the parts in parentheses of the first match, or else the whole match.
func groups(r *regex, text string) any {
	match := r.FindStringSubmatchIndex(text)
	if match == nil {
		return nil
	}
	return groupsOf(match, text)
}

func groupsOf(match []int, text string) (parts []any) {
	for i := min(2, len(match)-2); i < len(match); i += 2 {
		if parts = append(parts, nil); match[i] >= 0 {
			parts[len(parts)-1] = text[match[i]:match[i+1]]
		}
	}
	return parts
}

// allMatches differs from Go's in that an empty match may follow right after another one.
func allMatches(r *regex, text string) (all [][]int, err error) {
	for _, match := range r.FindAllStringSubmatchIndex(text, -1) {
		if all = append(all, match); match[1] > match[0] && r.MatchString("") && !r.anchored {
			if next := r.FindStringSubmatchIndex(text[match[1]:]); next[1] == 0 {
				all = append(all, scalar.Map(next, func(i int) int { return map[bool]int{true: -1, false: match[1]}[i < 0] }))
			}
		}
	}
	if len(all) > 0 && r.MatchString("") && r.anchored && all[0][1] > all[0][0] {
		err = pgerror.Unsupported("repeating an anchored regular expression that can match nothing")
	}
	return all, err
}

// findMatches returns the first match, or all of them with the flag g.
func findMatches(r *regex, text string) ([][]int, error) {
	if r.global {
		return allMatches(r, text)
	}
	return r.FindAllStringSubmatchIndex(text, 1), nil
}

// regexMatches gives the groups of each match as the text of an array, since a list cannot hold arrays.
func regexMatches(r *regex, text string, _ []any) (any, error) {
	found, err := findMatches(r, text)
	return scalar.Map(found, func(match []int) any { return datum.Format(datum.Text.List(), groupsOf(match, text), nil) }), err
}

var replacementToken = regexp.MustCompile(`\\[1-9&\\]|\$`)

func regexReplace(r *regex, text string, args []any) (_ any, err error) {
	template := replacementToken.ReplaceAllStringFunc(as[string](args[2]), func(token string) string {
		if replaced, found := map[string]string{"$": "$$", `\\`: `\`, `\&`: "${0}"}[token]; found {
			return replaced
		}
		return "${" + token[1:] + "}"
	})
	found, err := findMatches(r, text)
	var result []byte
	end := 0
	for _, match := range found {
		result, end = r.ExpandString(append(result, text[end:match[0]]...), template, text, match), match[1]
		if err := checkLength(int64(len(result) - end)); err != nil {
			return nil, err
		}
	}
	return string(result) + text[end:], err
}

func regexSplit(r *regex, text string) any {
	var parts []any
	end := 0
	for _, match := range r.FindAllStringIndex(text, -1) {
		if match[0] < len(text) && match[1] > end {
			parts, end = append(parts, text[end:match[0]]), match[1]
		}
	}
	return append(parts, text[end:])
}

func patternFunctions(c catalog) {
	c.add(forTypes("text bpchar", "~~ !~~ ~~* !~~*(X,text) bool"), like)
	c.add("like_escape(text,text) text", computed(try2(likeEscape)))
	c.add("similar_to_escape(text) text; similar_to_escape(text,text) text", withDefaults(2, computed(try2(similarRegex)), scalar.Text(`\`)))
	c.add(forTypes("text bpchar", "~ !~ ~* !~*(X,text) bool"), func(c call) scalar.Expr {
		flags := strings.Repeat("i", strings.Count(c.name, "*"))
		return negatedBy(c.name, matches(c.with(c.args[0], c.args[1], scalar.Text(flags))))
	})
	c.add("regexp_like(text,text) bool; regexp_like(text,text,text) bool", withDefaults(3, matches, scalar.Text("")))
	c.add("regexp_match(text,text) text[]; regexp_match(text,text,text) text[]", searching(groups))
	c.add("regexp_split_to_array(text,text) text[]; regexp_split_to_array(text,text,text) text[]", searching(regexSplit))
	c.define(SetReturning, "regexp_split_to_table(text,text) text[]; regexp_split_to_table(text,text,text) text[]", searching(regexSplit))
	c.define(SetReturning, "regexp_matches(text,text) text[]; regexp_matches(text,text,text) text[]",
		withDefaults(3, func(c call) scalar.Expr { return c.withRegex(2, regexMatches) }, scalar.Text("")))
	c.add("substring(text,text) text", searching(func(r *regex, text string) any { return append(as[[]any](groups(r, text)), nil)[0] }))
	c.add("regexp_substr(text,text) text", searching(func(r *regex, text string) any { return append(boxed(r.FindAllString(text, 1)), nil)[0] }))
	c.add("regexp_count(text,text) int4", withDefaults(3, func(c call) scalar.Expr {
		return c.withRegex(2, func(r *regex, text string, _ []any) (any, error) {
			all, err := allMatches(r, text)
			return int64(len(all)), err
		})
	}, scalar.Text("")))
	c.add("regexp_replace(text,text,text) text; regexp_replace(text,text,text,text) text",
		withDefaults(4, func(c call) scalar.Expr { return c.withRegex(3, regexReplace) }, scalar.Text("")))
	c.add("substring(text,text,text) text; regexp_count regexp_substr(text,text,any...) text; regexp_replace(text,text,text,int4) text; "+
		"regexp_replace(text,text,text,int4,any...) text", unsupported)
}
