package snapshot

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRangesCoverEveryPageOnce(t *testing.T) {
	table := extent{Bytes: 100 << 20, Pages: 10, HasCtid: true, Filter: "a OR b"}
	assert.Equal(t, []string{
		" WHERE (a OR b) AND ctid >= '(0,0)' AND ctid < '(3,0)'",
		" WHERE (a OR b) AND ctid >= '(3,0)' AND ctid < '(6,0)'",
		" WHERE (a OR b) AND ctid >= '(6,0)'",
	}, table.ranges(8))
	assert.Equal(t, []string{" WHERE (a OR b)"}, table.ranges(1))
	table.Bytes = 5 * maxPartBytes
	assert.Len(t, table.ranges(1), 5)
	table.HasCtid = false
	assert.Len(t, table.ranges(8), 1)
}
