package row

import (
	"encoding/json"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	intType   = Type{Kind: Int}
	textType  = Type{Kind: String}
	moneyType = Type{Kind: Decimal, Precision: 9, Scale: 2}
)

func distinctTypes() []Type {
	return []Type{
		intType, moneyType, ListOf(intType), ListOf(moneyType), ListOf(ListOf(intType)),
		MapOf(intType, textType), MapOf(textType, intType), StructOf(Field{"element", intType}),
		StructOf(Field{"a", intType}), StructOf(Field{"a", intType}, Field{"b", textType}),
		StructOf(Field{"b", textType}, Field{"a", intType}),
	}
}

func TestTypesAreEqualByStructure(t *testing.T) {
	earlier := distinctTypes()
	runtime.GC()
	for i, a := range distinctTypes() {
		for j, b := range earlier {
			require.Equal(t, i == j, a == b, "%s and %s", a, b)
		}
	}
}

func TestTypesKeepTheirStoredForms(t *testing.T) {
	for stored, wanted := range map[string]Type{
		`{"kind":"int"}`:             intType,
		`{"kind":"int","list":true}`: ListOf(intType),
		`{"kind":"decimal","precision":9,"scale":2,"list":true}`:                          ListOf(moneyType),
		`{"kind":"list","fields":[{"name":"element","type":{"kind":"int","list":true}}]}`: ListOf(ListOf(intType)),
	} {
		encoded, err := json.Marshal(wanted)
		require.NoError(t, err)
		require.Equal(t, stored, string(encoded))
	}
	for _, wanted := range distinctTypes() {
		encoded, err := json.Marshal(wanted)
		require.NoError(t, err)
		var decoded Type
		require.NoError(t, json.Unmarshal(encoded, &decoded))
		require.True(t, wanted == decoded, "%s", encoded)
	}
	require.EqualError(t, json.Unmarshal([]byte(`{"kind":"map"}`), new(Type)), "a map cannot have 0 fields")
}

func TestTypesAreSpelledAsInIceberg(t *testing.T) {
	nested := StructOf(Field{"a", ListOf(moneyType)}, Field{"b", MapOf(textType, intType)})
	require.Equal(t, "struct<a: list<decimal(9, 2)>, b: map<string, int>>", nested.String())
}

func TestAListHasNoneOfItsElementsProperties(t *testing.T) {
	long := Type{Kind: Long}
	require.Equal(t, 4, intType.Width())
	require.True(t, intType.CanIdentify())
	require.True(t, intType.PromotesTo(long))

	list := ListOf(intType)
	require.Zero(t, list.Width())
	require.False(t, list.CanIdentify())
	require.False(t, list.PromotesTo(ListOf(long)))
	require.Equal(t, intType, list.Element())
}

func TestADecimalWidensOnlyAtTheSameScale(t *testing.T) {
	require.True(t, moneyType.PromotesTo(NumericType(10, 2)))
	require.False(t, moneyType.PromotesTo(NumericType(10, 3)))
	require.False(t, moneyType.PromotesTo(moneyType))
}

func TestANumericIsADecimalIfItFits(t *testing.T) {
	require.Equal(t, Type{Kind: Decimal, Precision: 5}, NumericType(3, -2))
	require.Equal(t, Type{Kind: Decimal, Precision: 5, Scale: 5}, NumericType(3, 5))
	require.Equal(t, textType, NumericType(39, 0))
}

func TestCheckRefusesWhatCannotBeStored(t *testing.T) {
	deepest := intType
	for range MaxDepth {
		deepest = MapOf(textType, deepest)
	}
	require.NoError(t, deepest.Check())
	require.ErrorContains(t, ListOf(deepest).Check(), "more than 32 deep")
	require.EqualError(t, ListOf(StructOf()).Check(), "a struct has no fields")
	require.EqualError(t, StructOf(Field{"a", intType}, Field{"a", textType}).Check(),
		`a struct has two fields named "a"`)
}

func TestChildrenShareOutTheirParentsIDs(t *testing.T) {
	column := Column{Type: MapOf(ListOf(intType), textType), FieldID: 1, NestedIDs: NewFieldIDs(2, 4, 3)}
	require.Equal(t, []Column{
		{Name: "key", Type: ListOf(intType), FieldID: 2, NestedIDs: NewFieldIDs(4)},
		{Name: "value", Type: textType, FieldID: 3},
	}, column.Children())
	require.Equal(t, 4, column.LastFieldID())
	require.Equal(t, []Column{{Name: "element", Type: intType}}, Column{Type: ListOf(intType)}.Children())
}

func TestLabelsAreStoredAsAnArray(t *testing.T) {
	labels := NewLabels([]string{"", "a,b"})
	encoded, err := json.Marshal(labels)
	require.NoError(t, err)
	require.Equal(t, `["","a,b"]`, string(encoded))
	var decoded Labels
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	require.Equal(t, labels, decoded)
}
