package scalar

import (
	"fmt"
	"slices"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
)

// IsPreferred reports whether Postgres leans towards t within its category.
func IsPreferred(t datum.Type) bool {
	return t.Is(datum.Text, datum.Float8, datum.OID, datum.Timestamptz, datum.Duration, datum.Bool)
}

// CommonType finds the base type that values have together, as in CASE or UNION. The code is that of the
// error if there is none.
func CommonType(exprs []Expr) (common, misfit datum.Type, code string) {
	common = datum.Unknown
	for _, e := range exprs {
		switch t := e.Type.Base(); {
		case t.Is(datum.Unknown, common):
		case common.Is(datum.Unknown):
			common = t
		case t.IsCitext() && common.Is(datum.Text, datum.Varchar):
		case common.IsCitext() && t.Is(datum.Text, datum.Varchar):
			common = t
		case t.Enum != nil && common.Enum != nil:
			return common, t, pgerror.CannotCoerce
		case t.Enum != nil && common.Opaque == "" || common.Enum != nil && t.Opaque == "":
			return common, t, pgerror.DatatypeMismatch
		case t.Opaque != "" || common.Opaque != "":
			Refuse("mixing the types %s and %s", common, t)
		case t.Array != common.Array || t.Category() != common.Category() || t.Is(datum.Bool) || common.Is(datum.Bool):
			return common, t, pgerror.DatatypeMismatch
		case !IsPreferred(common) && IsImplicit(common, t) && !IsImplicit(t, common):
			common = t
		}
	}
	if common.Is(datum.Unknown) {
		common = datum.Text
	}
	for _, e := range exprs {
		if !IsImplicit(e.Type, common) {
			return common, e.Type, pgerror.CannotCoerce
		}
	}
	return common, common, ""
}

// commonFixed returns the narrowest fixed type for all values, or the loose one, and whether their scales agree.
func commonFixed(numbers []Expr) (common datum.Type, sameScale bool) {
	whole := 0
	scales := []int{}
	for _, e := range numbers {
		if e.IsNull() {
			continue
		}
		if !e.Type.IsFixed() {
			return datum.Numeric, false
		}
		whole = max(whole, e.Type.Digits-e.Type.Scale)
		scales = append(scales, e.Type.Scale)
	}
	if len(scales) == 0 {
		return datum.Fixed(1, 0), true
	}
	return datum.Fixed(whole+slices.Max(scales), slices.Max(scales)), slices.Min(scales) == slices.Max(scales)
}

func (b *Builder) coerceAll(construct string, exprs []Expr) (datum.Type, []Expr) {
	common, misfit, code := CommonType(exprs)
	if code != "" {
		Failf(code, "%s types %s and %s cannot be matched", construct, common, misfit)
	}
	differs := func(e Expr) bool { return !e.Type.Is(common) || e.Type.Modifier != exprs[0].Type.Modifier }
	if !slices.ContainsFunc(exprs, differs) {
		common.Modifier = exprs[0].Type.Modifier
	}
	return agree(common, Map(exprs, func(e Expr) Expr { return b.Coerce(e, common) }))
}

// Unify converts one or more values to their common type, held in one way.
func (b *Builder) Unify(construct string, exprs []Expr) (datum.Type, []Expr) {
	return b.holdAlike(b.coerceAll(construct, exprs))
}

func (b *Builder) holdAlike(common datum.Type, exprs []Expr) (datum.Type, []Expr) {
	if !common.Is(datum.Numeric) {
		return common, exprs
	}
	fixed, sameScale := commonFixed(exprs)
	if !sameScale || !fixed.IsFixed() {
		return common, Map(exprs, b.Loosen)
	}
	common.Digits = fixed.Digits
	common.Scale = fixed.Scale
	return common, Map(exprs, func(e Expr) Expr { return Rescale(e, common.Scale) })
}

// Choose builds an expression that returns one of several values, such as CASE. It calls assemble with the
// SQL of the values, perhaps more than once.
func (b *Builder) Choose(construct string, values []Expr, assemble func([]string) string) Expr {
	common, values := b.coerceAll(construct, values)
	result, alike := b.holdAlike(common, values)
	chosen := Expr{SQL: assemble(SQLOf(alike)), Type: result}
	if !result.IsLoose() || len(chosen.SQL) > 8*cheapBytes || chosen.IsVolatile() {
		return chosen
	}
	// Only the scales differ, as in CASE WHEN … THEN price ELSE 0 END.
	if fixed, _ := commonFixed(Map(values, Expr.Quantity)); fixed.IsFixed() {
		chosen.FixedForm = &FixedForm{
			Value: Expr{
				Type: fixed,
				SQL:  assemble(Map(values, func(e Expr) string { return Rescale(e.Quantity(), fixed.Scale).SQL })),
			},
			Scale: assemble(Map(values, scaleOf)),
		}
	}
	return chosen
}

func scaleOf(e Expr) string {
	if e.FixedForm != nil {
		return e.FixedForm.Scale
	}
	return fmt.Sprintf("(CASE WHEN %s IS NOT NULL THEN %d END)", e.SQL, e.Type.Scale)
}
