package builtin

import (
	"fmt"
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin/textmatch"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

func negatedBy(name string, condition scalar.Expr) scalar.Expr {
	if name[0] == '!' {
		return scalar.Not(condition)
	}
	return condition
}

// search goes by the collation of the call's first argument.
func (c call) search() textmatch.Search {
	return textmatch.Search{Collation: scalar.ForEquality(c.Source, c.args[0].Type).Collation, Done: c.Functions.Done}
}

func (c call) requireDeterministic(purpose string) {
	if !c.search().IsExact() {
		scalar.Failf(pgerror.FeatureNotSupported, "nondeterministic collations are not supported for %s", purpose)
	}
}

// searchingText is guarded for a function whose template compares bytes.
func searchingText[T any](
	test, template string, f func(s textmatch.Search, text, wanted string, more T) (string, error),
) implementation {
	return func(c call) scalar.Expr {
		s := c.search()
		inGo := try3(func(text, wanted string, more T) (string, error) { return f(s, text, wanted, more) })
		if s.IsExact() {
			return c.guarded(test, template, inGo)
		}
		return c.computed(inGo)
	}
}

func like(c call) scalar.Expr {
	// A char(n) keeps its padding here.
	text := scalar.Expr{SQL: c.args[0].SQL, Type: datum.Text}.WithCollation(c.args[0].Type.Collation)
	pattern := c.args[1]
	if strings.HasSuffix(c.name, "*") {
		c.requireDeterministic("ILIKE")
		text = Call(c.Builder, "lower", []scalar.Expr{text}, nil)
		pattern = Call(c.Builder, "lower", []scalar.Expr{pattern}, nil)
	}
	if search := c.search(); !search.IsExact() {
		return negatedBy(c.name, c.with(text, pattern).computed(try2(search.Like)))
	}
	// DuckDB's LIKE has no escape by default, and backtracks on a pattern with _ and several %.
	known, isKnown := pattern.Value.(string)
	if isKnown && !strings.Contains(known, `\`) && (!strings.Contains(known, "_") || strings.Count(known, "%") <= 2) {
		return negatedBy(c.name, c.with(text, pattern).native("$1 LIKE $2"))
	}
	regex := c.with(pattern).returning(datum.Text).computed(try1(textmatch.LikeRegex))
	return negatedBy(c.name, c.with(text, regex).native("regexp_matches($1, $2)"))
}

// knowsOnlyASCII reports whether the call's collation has no letters beyond ASCII.
func (c call) knowsOnlyASCII() bool {
	return scalar.UsedCollation(c.Source, c.args[0].Type).CaseRules() == datum.ASCIICase
}

// matches tests a regular expression. The arguments are the text, the pattern and the flags.
func matches(c call) scalar.Expr {
	c.requireDeterministic("regular expressions")
	if pattern, isKnown := c.args[1].Value.(string); isKnown && c.args[2].Value != nil {
		r, err := textmatch.Compile(pattern, as[string](c.args[2].Value), c.knowsOnlyASCII())
		if err == nil && !r.Global {
			// As in textmatch.LikeRegex, the group keeps DuckDB from backtracking.
			return c.with(c.args[0], scalar.Text("("+r.String()+")")).native("regexp_matches($1, $2)")
		}
	}
	return c.withRegex(2, func(r *textmatch.Regex, text string, _ []any) (any, error) {
		return r.MatchString(text), nil
	})
}

// withRegex calls f with the pattern of the second argument, and the flags of the given one.
func (c call) withRegex(flags int, f func(r *textmatch.Regex, text string, args []any) (any, error)) scalar.Expr {
	c.requireDeterministic("regular expressions")
	cache := textmatch.Cache{OnlyASCII: c.knowsOnlyASCII()}
	// Calls with different constants must not share a cache.
	c.signature += fmt.Sprintf(" %q %q", c.args[1].Value, c.args[flags].Value)
	return c.computed(func(args []any) (any, error) {
		r, err := cache.Compile(as[string](args[1]), as[string](args[flags]))
		switch {
		case err != nil:
			return nil, err
		case r.Global && c.name != "regexp_replace" && c.name != "regexp_matches":
			return nil, invalidParameter(`%s() does not support the "global" option`, c.name)
		case !c.result.Is(datum.Bool):
			if err := r.CheckParts(as[string](args[0])); err != nil {
				return nil, err
			}
		}
		return f(r, as[string](args[0]), args)
	})
}

func searching(f func(r *textmatch.Regex, text string) any) implementation {
	return withDefaults(3, func(c call) scalar.Expr {
		return c.withRegex(2, func(r *textmatch.Regex, text string, _ []any) (any, error) { return f(r, text), nil })
	}, scalar.Text(""))
}

// regexMatches gives the groups of each match as the text of an array, since a list cannot hold arrays.
func regexMatches(r *textmatch.Regex, text string, _ []any) (any, error) {
	found, err := r.Matches(text)
	return scalar.Map(found, func(match []int) any {
		return datum.Format(datum.Text.List(), textmatch.GroupsOf(match, text), nil)
	}), err
}

func regexReplace(r *textmatch.Regex, text string, args []any) (any, error) {
	return r.Replace(text, as[string](args[2]))
}

func patternFunctions(c catalog) {
	c.add(forTypes("text bpchar", "~~ !~~ ~~* !~~*(X,text) bool"), like)
	c.add("like_escape(text,text) text", computed(try2(textmatch.LikeEscape)))
	c.add("similar_to_escape(text) text; similar_to_escape(text,text) text",
		withDefaults(2, computed(try2(textmatch.SimilarRegex)), scalar.Text(`\`)))
	c.add(forTypes("text bpchar", "~ !~ ~* !~*(X,text) bool"), func(c call) scalar.Expr {
		flags := strings.Repeat("i", strings.Count(c.name, "*"))
		return negatedBy(c.name, matches(c.with(c.args[0], c.args[1], scalar.Text(flags))))
	})
	c.add("regexp_like(text,text) bool; regexp_like(text,text,text) bool", withDefaults(3, matches, scalar.Text("")))
	c.add("regexp_match(text,text) text[]; regexp_match(text,text,text) text[]", searching((*textmatch.Regex).Groups))
	c.add("regexp_split_to_array(text,text) text[]; regexp_split_to_array(text,text,text) text[]",
		searching((*textmatch.Regex).Parts))
	c.define(SetReturning, "regexp_split_to_table(text,text) text[]; regexp_split_to_table(text,text,text) text[]",
		searching((*textmatch.Regex).Parts))
	c.define(SetReturning, "regexp_matches(text,text) text[]; regexp_matches(text,text,text) text[]",
		withDefaults(3, func(c call) scalar.Expr { return c.withRegex(2, regexMatches) }, scalar.Text("")))
	c.add("substring(text,text) text",
		searching(func(r *textmatch.Regex, text string) any { return append(as[[]any](r.Groups(text)), nil)[0] }))
	c.add("regexp_substr(text,text) text",
		searching(func(r *textmatch.Regex, text string) any { return append(boxed(r.FindAllString(text, 1)), nil)[0] }))
	c.add("regexp_count(text,text) int4", withDefaults(3, func(c call) scalar.Expr {
		return c.withRegex(2, func(r *textmatch.Regex, text string, _ []any) (any, error) {
			all, err := r.AllMatches(text)
			return int64(len(all)), err
		})
	}, scalar.Text("")))
	c.add("regexp_replace(text,text,text) text; regexp_replace(text,text,text,text) text",
		withDefaults(4, func(c call) scalar.Expr { return c.withRegex(3, regexReplace) }, scalar.Text("")))
	c.add("substring(text,text,text) text; regexp_count regexp_substr(text,text,any...) text; "+
		"regexp_replace(text,text,text,int4) text; "+
		"regexp_replace(text,text,text,int4,any...) text", unsupported)
}
