package roworder

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
	"serac/sql/internal/query/internal/scalar/scalartest"
)

func TestAKeyIsComputedOnlyOnceItIsWritten(t *testing.T) {
	var firstIsUsed, secondIsUsed bool
	order := Order{OnColumn("a", Stated, &firstIsUsed), OnColumn("b", Arbitrary, &secondIsUsed)}
	assert.Equal(t, Stated, order.Certainty())
	assert.Empty(t, order.Clamped(Arbitrary, Likely).IfAtLeast(Implied).Clause())
	assert.False(t, firstIsUsed)
	assert.Equal(t, " ORDER BY a ASC NULLS LAST", order.Significant().Clause())
	assert.True(t, firstIsUsed)
	assert.False(t, secondIsUsed)
}

func TestGroupsKeepTheOrderOfTheirInputAsFarAsItIsByTheirKeys(t *testing.T) {
	b := scalartest.NewBuilder()
	column := func(name string) scalar.Expr { return scalartest.Column(name, datum.Int4) }
	input := Order{
		ByValue(b, column("y"), " DESC", Stated),
		ByValue(b, column("other"), Ascending, Stated),
		ByValue(b, column("x"), Ascending, Stated),
	}
	order := Unique(b, []scalar.Expr{column("gx"), column("gy")}, []string{`"x"`, `"y"`}, input)
	assert.Equal(t, []string{`"gy"`, `"gx"`}, order.Columns())
	assert.Equal(t, ` ORDER BY "gy" DESC`, order.Significant().Clause())
}

func TestALongOrderIsPackedAndLosesNoKey(t *testing.T) {
	var order Order
	isUsed := make([]bool, 2*MaxKeys)
	for i := range isUsed {
		order = append(order, OnColumn("c", Likely, &isUsed[i]))
	}
	assert.Len(t, order.Bounded().Columns(), MaxKeys)
	assert.NotContains(t, isUsed, false)
}
