package jsondoc

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const document = `{"a": [1, {"b": null}], "c": "d"}`

func TestAPathLeadsToAPartOrToNothing(t *testing.T) {
	assert.EqualValues(t, "null", Follow(document, []any{"a", "-1", "b"}))
	assert.EqualValues(t, document, Follow(document, nil))
	for _, path := range [][]any{{"a", "2"}, {"c", "0"}, {"absent", "b"}, {nil}} {
		assert.Empty(t, Follow(document, path), path)
	}
	assert.EqualValues(t, "2", Member(`{"k":1,"k":2}`, "k"))
}

func TestContainment(t *testing.T) {
	assert.True(t, Contains(document, `{"a": [{}, 1.0]}`))
	assert.True(t, Contains(`[1, 2]`, `2`))
	assert.False(t, Contains(document, `{"a": 1}`))
	assert.True(t, HasKey(`["x"]`, "x"))
	assert.False(t, HasKey(document, "b"))
}

func TestEditsKeepTheFormOfJSONB(t *testing.T) {
	edited := func(value any, err error) any {
		require.NoError(t, err)
		return value
	}
	assert.Equal(t, `{"b": 3, "aa": 1}`, edited(Concatenate(`{"b": 2, "aa": 1}`, `{"b": 3}`)))
	assert.Equal(t, `[1, {}]`, edited(Concatenate(`[1]`, `{}`)))
	assert.Equal(t, `{"c": "d"}`, edited(Delete(document, "a")))
	assert.Equal(t, `{}`, edited(Delete(document, []any{"a", "c"})))
	assert.Equal(t, `[""]`, edited(Delete(`["", 2]`, int64(-1))))
	assert.Equal(t, `{"a": [1], "c": "d"}`, edited(PathEdit{Path: []any{"a", "1"}}.Apply(document)))
	assert.Equal(t, `[0, 1]`, edited(PathEdit{Path: []any{"-5"}, Value: "0", Create: true}.Apply(`[1]`)))
	assert.EqualValues(t, `{"a": [1, {}], "c": "d"}`, StripNulls(document))
	_, err := PathEdit{Path: []any{"a", "x"}}.Apply(document)
	assert.ErrorContains(t, err, "position 2 is not an integer")
}
