package builtin

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin/textmatch"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// isASCII guards what DuckDB does differently for other characters.
const isASCII = "strlen($1) = length($1)"

func characters(text string) int64 { return int64(utf8.RuneCountInString(text)) }

// cutAt splits text after a number of characters.
func cutAt(text string, count int64) (before, after string) {
	for i := range text {
		if count--; count < 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

func substringFrom(text string, start int64) string {
	_, after := cutAt(text, start-1)
	return after
}

func substring(text string, start, length int64) (string, error) {
	if length < 0 {
		return "", pgerror.New(pgerror.SubstringError, "negative substring length not allowed")
	}
	part, _ := cutAt(substringFrom(text, start), length+min(start-1, 0))
	return part, nil
}

func overlay(args []any) (any, error) {
	text := as[string](args[0])
	inserted := as[string](args[1])
	start := as[int64](args[2])
	replaced := characters(inserted)
	if len(args) > 3 {
		replaced = as[int64](args[3])
	}
	before, err := substring(text, 1, start-1)
	return before + inserted + substringFrom(text, start+replaced), err
}

func pad(c call) scalar.Expr {
	return c.computed(try3(func(text string, length int64, filler string) (string, error) {
		text, _ = cutAt(text, length)
		missing := length - characters(text)
		if missing <= 0 || filler == "" {
			return text, nil
		}
		times := missing/characters(filler) + 1
		if err := datum.CheckLength(times * int64(len(filler))); err != nil {
			return "", err
		}
		padding, _ := cutAt(strings.Repeat(filler, int(times)), missing)
		if c.name == "lpad" {
			return padding + text, nil
		}
		return text + padding, nil
	}))
}

func translate(text, from, to string) string {
	replacements := map[rune]rune{}
	rest := []rune(to)
	for i, r := range []rune(from) {
		if _, taken := replacements[r]; !taken && i < len(rest) {
			replacements[r] = rest[i]
		} else if !taken {
			replacements[r] = -1
		}
	}
	return strings.Map(func(r rune) rune { return cmp.Or(replacements[r], r) }, text)
}

// printed returns each argument's output, which for a boolean or a char(n) is not its cast to text.
func (c call) printed(args []any) []any {
	texts := make([]any, len(args))
	for i, arg := range args {
		if arg != nil {
			texts[i] = datum.Format(c.args[i].Type, arg, c.Zone)
		}
	}
	return texts
}

// join leaves out NULLs.
func join(texts []any, separator string) (any, error) {
	var present []string
	for _, text := range texts {
		if text != nil {
			present = append(present, as[string](text))
		}
	}
	if err := datum.CheckLength(int64(len(present)) * int64(len(separator))); err != nil {
		return nil, err
	}
	return strings.Join(present, separator), nil
}

func concatenate(c call) scalar.Expr {
	// Beside an opaque type, a literal may be of that type too.
	if slices.ContainsFunc(c.args, func(e scalar.Expr) bool { return e.Type.Opaque != "" && e.Type.OID != 0 }) {
		scalar.Fail(pgerror.Unsupported("|| on %s and %s", c.args[0].Type, c.args[1].Type).
			WithHint("Cast to text first."))
	}
	return c.with(c.Coerce(c.args[0], c.result), c.Coerce(c.args[1], c.result)).
		either("$1 || $2", pure2(func(a, b string) string { return a + b }))
}

// substringOfLength needs no guard for the usual constants, which keeps its SQL cheap enough to repeat.
func substringOfLength(c call) scalar.Expr {
	const template = "substring($1, $2, $3)"
	if as[int64](c.args[1].Value) > 0 && as[int64](c.args[2].Value) > 0 {
		return c.either(template, try3(substring))
	}
	return c.guarded("$2 > 0 AND $3 >= 0", template, try3(substring))
}

func textFunctions(c catalog) {
	c.add("lower upper initcap(text) text", mappingCase)
	c.add("||(text,text) text; ||(text,scalar) text; ||(scalar,text) text; ||(bytea,bytea) bytea", concatenate)
	c.add("concat(any...) text", func(c call) scalar.Expr {
		return c.computedWithNulls(func(args []any) (any, error) { return join(c.printed(args), "") })
	})
	c.add("concat_ws(text,any...) text", func(c call) scalar.Expr {
		return c.computedWithNulls(func(args []any) (any, error) {
			if args[0] == nil {
				return nil, nil
			}
			return join(c.printed(args)[1:], as[string](args[0]))
		})
	})
	c.add("length char_length character_length(text) int4", native("CAST(length($1) AS INTEGER)"))
	c.add("octet_length(text) int4; octet_length(bpchar) int4", native("CAST(strlen($1) AS INTEGER)"))
	c.add("bit_length(text) int4", native("CAST(8 * strlen($1) AS INTEGER)"))
	c.add("length octet_length(bytea) int4", native("CAST(octet_length($1) AS INTEGER)"))
	c.add("substr substring(text,int4) text", guarded("$2 > 0", "substring($1, $2)", pure2(substringFrom)))
	c.add("substr substring(text,int4,int4) text", substringOfLength)
	c.add("overlay(text,text,int4) text; overlay(text,text,int4,int4) text", computed(overlay))
	c.add("left(text,int4) text", native("left($1, $2)"))
	c.add("right(text,int4) text", native("right($1, $2)"))
	c.add("lpad rpad(text,int4) text; lpad rpad(text,int4,text) text", withDefaults(3, pad, scalar.Text(" ")))
	for name, template := range map[string]string{
		"btrim": "trim($1, $2)",
		"ltrim": "ltrim($1, $2)",
		"rtrim": "rtrim($1, $2)",
	} {
		c.add(name+"(text) text; "+name+"(text,text) text", withDefaults(2, native(template), scalar.Text(" ")))
	}
	c.add("strpos position(text,text) int4", func(c call) scalar.Expr {
		if search := c.search(); !search.IsExact() {
			return c.computed(pure2(search.Position))
		}
		return c.native("CAST(strpos($1, $2) AS INTEGER)")
	})
	c.add("starts_with ^@(text,text) bool", func(c call) scalar.Expr {
		c.requireDeterministic("substring searches")
		return c.native("starts_with($1, $2)")
	})
	c.add("split_part(text,text,int4) text",
		searchingText("$2 <> '' AND $3 > 0", "split_part($1, $2, $3)", textmatch.Search.SplitPart))
	c.add("replace(text,text,text) text",
		searchingText("strlen($3) <= strlen($2)", "replace($1, $2, $3)", textmatch.Search.Replace))
	c.add("translate(text,text,text) text", computed(pure3(translate)))
	c.add("reverse(text) text", computed(pure1(func(text string) string {
		reversed := make([]byte, len(text))
		for i, r := range text {
			utf8.EncodeRune(reversed[len(text)-i-utf8.RuneLen(r):], r)
		}
		return string(reversed)
	})))
	c.add("repeat(text,int4) text", computed(try2(func(text string, times int64) (string, error) {
		if err := datum.CheckLength(times * int64(len(text))); err != nil {
			return "", err
		}
		return strings.Repeat(text, int(max(times, 0))), nil
	})))
}

// mappingCase is lower, upper or initcap, by the collation of the text.
func mappingCase(c call) scalar.Expr {
	collation := scalar.UsedCollation(c.Source, c.args[0].Type)
	rules := collation.CaseRules()
	functions := collation.CaseMap()
	switch {
	case c.name == "initcap":
		return c.computed(pure1(functions.Title))
	case c.name == "lower" && rules == datum.SimpleCase:
		return c.either("lower($1)", pure1(functions.Lower))
	}
	convert := pure1(functions.Lower)
	if c.name == "upper" {
		convert = pure1(functions.Upper)
	}
	if rules == datum.TailoredCase {
		return c.computed(convert)
	}
	return c.guarded(isASCII, c.name+"($1)", convert)
}
