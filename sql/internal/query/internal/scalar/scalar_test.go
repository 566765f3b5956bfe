package scalar_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/scalar/scalartest"
)

var (
	column  = scalartest.Column
	untyped = scalartest.Untyped
)

func TestTextOnlyGetsIntoSQLAsALiteral(t *testing.T) {
	assert.Equal(t, `CAST('it''s' AS VARCHAR)`, scalar.Text("it's").SQL)
	assert.Equal(t, `CAST(unhex('0027') AS BLOB)`, scalar.Literal(datum.Bytea, "\x00'").SQL)
	assert.Equal(t, pgerror.CharacterNotInRepertoire, scalartest.Code(func() { scalar.Text("a\x00") }))
}

func TestCastsOfConstantsAreComputedAtOnce(t *testing.T) {
	b := scalartest.NewBuilder()
	assert.Equal(t, int64(3), b.Cast(scalar.Literal(datum.Numeric, "2.5"), datum.Int4).Value)
	assert.Equal(t, int64(2), b.Cast(scalar.Literal(datum.Float8, 2.5), datum.Int4).Value)
	assert.Equal(t, "true", b.Cast(scalar.Literal(datum.Bool, true), datum.Text).Value)
	assert.Equal(t, []any{int64(1), nil}, b.Cast(untyped("{1,NULL}"), datum.Int2.List()).Value)
	assert.Equal(t, pgerror.InvalidTextRepresentation, scalartest.Code(func() { b.Cast(untyped("x"), datum.Int4) }))
	assert.Equal(t, pgerror.CannotCoerce, scalartest.Code(func() { b.Cast(column("c", datum.Date), datum.Int4) }))
	// This error waits for the row that reaches the cast.
	assert.False(t, b.Cast(scalar.Text("x"), datum.Int4).Constant)
}

func TestOnlyCastsThatDuckDBDoesOtherwiseCallGo(t *testing.T) {
	b := scalartest.NewBuilder()
	assert.Equal(t, `CAST("c" AS BIGINT)`, b.Cast(column("c", datum.Int4), datum.Int8).SQL)
	assert.Contains(t, b.Cast(column("c", datum.Float8), datum.Text).SQL, "call_go_VARCHAR(")
}

func TestUnifyFindsPostgresCommonType(t *testing.T) {
	b := scalartest.NewBuilder()
	for _, c := range [][3]datum.Type{
		{datum.Int2, datum.Int8, datum.Int8},
		{datum.Numeric, datum.Float4, datum.Float4},
		{datum.Date, datum.Timestamptz, datum.Timestamptz},
		{datum.Fixed(5, 2), datum.Fixed(7, 2), datum.Fixed(7, 2)},
		{datum.Fixed(5, 2), datum.Fixed(5, 1), datum.Numeric},
	} {
		common, _ := b.Unify("CASE", []scalar.Expr{column("a", c[0]), column("b", c[1])})
		assert.Equal(t, c[2], common)
	}
	assert.Equal(t, pgerror.DatatypeMismatch, scalartest.Code(func() {
		b.Unify("CASE", []scalar.Expr{column("a", datum.Int4), column("b", datum.Text)})
	}))
}

func TestValuesThatDuckDBComparesOtherwiseGetKeys(t *testing.T) {
	b := scalartest.NewBuilder()
	for of, isItsOwnKey := range map[datum.Type]bool{
		datum.Int4: true, datum.Text: true, datum.Fixed(5, 2): true,
		datum.Numeric: false, datum.Duration: false, datum.Char: false, datum.JSONB: false,
	} {
		assert.Equal(t, isItsOwnKey, b.EqualityKey(column("c", of)).SQL == `"c"`, of)
	}
	assert.Equal(t, pgerror.UndefinedFunction, scalartest.Code(func() { b.EqualityKey(column("c", datum.JSON)) }))
	assert.Equal(t, pgerror.FeatureNotSupported, scalartest.Code(func() { b.OrderKey(column("c", datum.JSONB)) }))
}

func TestAConditionLimitsTheColumnBeneath(t *testing.T) {
	b := scalartest.NewBuilder()
	n := column("n", datum.Int4)
	rangesOf := func(condition scalar.Expr) []scalar.Range { return b.Lineage.RangesOn([]string{n.SQL}, condition) }
	below := b.Compare(">", scalar.Literal(datum.Int8, int64(5)), n)
	assert.Equal(t, []scalar.Range{{Column: n.SQL, High: int64(4)}}, rangesOf(below))
	assert.Equal(t, []scalar.Range{{Column: n.SQL, Low: int64(1), High: int64(7), Values: []any{int64(7), int64(1)}}},
		rangesOf(b.In(n, []scalar.Expr{scalar.Integer(7), scalar.Integer(1)})))
	other := column("other", datum.Bool)
	assert.Len(t, rangesOf(scalar.And(below, other)), 1)
	assert.Empty(t, rangesOf(scalar.Or(below, other)))
	assert.Empty(t, rangesOf(scalar.Not(below)))
	assert.Empty(t, rangesOf(b.Compare("<>", n, scalar.Integer(1))))
}

func TestATemplateEvaluatesAVolatileArgumentOnce(t *testing.T) {
	b := scalartest.NewBuilder()
	assert.Equal(t, `("c" + "c")`, b.SQL(datum.Float8, "$1 + $1", column("c", datum.Float8)).SQL)
	twice := b.SQL(datum.Float8, "$1 + $1", scalar.Expr{SQL: "random()", Type: datum.Float8})
	assert.Equal(t, 1, strings.Count(twice.SQL, "random()"))
}

func TestTwoExplicitCollationsConflict(t *testing.T) {
	b := scalartest.NewBuilder()
	collated := func(name string) scalar.Expr {
		definition, _ := datum.PredefinedCollation(name)
		return b.Collate(column("c", datum.Text), datum.NewCollation(definition, datum.FromClause))
	}
	assert.Empty(t, scalartest.Code(func() { b.Compare("<", collated("C"), column("d", datum.Text)) }))
	assert.Equal(t, pgerror.CollationMismatch,
		scalartest.Code(func() { b.Compare("<", collated("C"), collated("unicode")) }))
}

func TestCatchLetsOtherPanicsThrough(t *testing.T) {
	assert.PanicsWithValue(t, "bug", func() { _ = scalar.Catch(func() { panic("bug") }) })
}
