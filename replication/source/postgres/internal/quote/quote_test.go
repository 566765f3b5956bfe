package quote

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestQuoting(t *testing.T) {
	assert.Equal(t, `"a""b"."C.d"`, Name(`a"b`, "C.d"))
	assert.Equal(t, `"a", "b c"`, Names([]string{"a", "b c"}))
	assert.Equal(t, `'it''s', '\'`, Texts([]string{"it's", `\`}))
	assert.Equal(t, "'{1,4294967295}'::oid[]", OIDs([]uint32{1, 1<<32 - 1}))
	assert.Equal(t, "'{}'::oid[]", OIDs(nil))
}
