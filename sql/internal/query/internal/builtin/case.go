package builtin

import (
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

// mappingCase is lower, upper or initcap, by the collation of the text.
func mappingCase(c call) scalar.Expr {
	collation := scalar.UsedCollation(c.Source, c.args[0].Type)
	rules, functions := collation.CaseRules(), collation.CaseMap()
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

func caseFunctions(c catalog) { c.add("lower upper initcap(text) text", mappingCase) }
