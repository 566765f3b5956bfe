package builtin

import (
	"slices"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// citextFunctions are those that the extension defines anew, to ignore case. All others take a citext for a text.
var citextFunctions = []string{
	"regexp_match", "regexp_matches", "regexp_replace", "regexp_split_to_array", "regexp_split_to_table",
	"replace", "split_part", "strpos", "translate",
}

func checkCitextCall(name string, args []scalar.Expr) {
	if len(args) > 0 && args[0].Type.IsCitext() && slices.Contains(citextFunctions, name) {
		scalar.Fail(pgerror.Unsupported("function %s", spell(name, args)).WithHint("Cast to text, which makes case matter."))
	}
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
