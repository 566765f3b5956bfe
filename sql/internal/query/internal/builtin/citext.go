package builtin

import (
	"slices"
	"strings"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// citextFunctions are those that the extension defines anew, to ignore case. All others take a citext for a text.
// Each has the number of its arguments that are of type citext there.
var citextFunctions = map[string]int{
	"regexp_match": 2, "regexp_matches": 2, "regexp_replace": 2, "regexp_split_to_array": 2, "regexp_split_to_table": 2,
	"replace": 3, "split_part": 2, "strpos": 2, "translate": 2,
}

// isCitextCall reports whether Postgres picks the extension's function. A text is no citext without a cast.
func isCitextCall(name string, args []scalar.Expr) bool {
	texts := args[:min(citextFunctions[name], len(args))]
	isCitext := func(e scalar.Expr) bool { return e.Type.IsCitext() }
	isOther := func(e scalar.Expr) bool { return !isCitext(e) && !e.Type.Is(datum.Unknown) }
	return slices.ContainsFunc(texts, isCitext) && !slices.ContainsFunc(texts, isOther)
}

// citextCall does what the extension's function does, with functions on texts.
func citextCall(b *scalar.Builder, name string, args []scalar.Expr) scalar.Expr {
	texts := slices.Clone(args)
	for i, arg := range args {
		if arg.Type.IsCitext() {
			texts[i] = b.Coerce(arg, datum.Text)
		}
	}
	apply := func(name string, args ...scalar.Expr) scalar.Expr { return Call(b, name, args, nil) }
	// This checks the arguments.
	apply(name, texts...)
	quoted := func(e scalar.Expr) scalar.Expr {
		return apply("regexp_replace", e, scalar.Text(`[^a-zA-Z_0-9]`), scalar.Text(`\\\&`), scalar.Text("g"))
	}
	switch name {
	case "strpos":
		return apply(name, apply("lower", texts[0]), apply("lower", texts[1]))
	case "translate":
		b.Repeat(texts[1].SQL + texts[2].SQL)
		return apply(name, apply(name, texts[0], apply("lower", texts[1]), texts[2]),
			apply("upper", texts[1]), texts[2])
	case "replace":
		return apply("regexp_replace", texts[0], quoted(texts[1]), texts[2], scalar.Text("gi"))
	case "split_part":
		parts := apply("regexp_split_to_array", texts[0], quoted(texts[1]), scalar.Text("i"))
		return Subscript(b, parts, b.Coerce(texts[2], datum.Int4))
	}
	flags := 2
	if name == "regexp_replace" {
		flags = 3
	}
	if len(texts) == flags {
		return apply(name, append(texts, scalar.Text("i"))...)
	}
	texts[flags] = b.Go("caseless flags", datum.Text, scalar.Strict(pure1(caselessFlags)),
		b.Coerce(texts[flags], datum.Text))
	return apply(name, texts...)
}

func caselessFlags(flags string) string {
	if strings.Contains(flags, "c") {
		return flags
	}
	return flags + "i"
}

// citextOperator returns the operator on texts that does what one on a citext does.
func citextOperator(b *scalar.Builder, name string, args []scalar.Expr) (string, []scalar.Expr) {
	if slices.ContainsFunc(args, func(e scalar.Expr) bool { return e.Type.Array }) {
		return name, args
	}
	if args[0].Type.IsCitext() && slices.Contains([]string{"~", "!~", "~~", "!~~"}, name) {
		name += "*"
	}
	return name, scalar.Map(args, func(e scalar.Expr) scalar.Expr {
		if e.Type.IsCitext() {
			return b.Coerce(e, datum.Text)
		}
		return e
	})
}
