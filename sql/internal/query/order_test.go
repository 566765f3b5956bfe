package query

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyQueriesThatDependOnOrderAreSorted(t *testing.T) {
	f := newFixture(t, smallMemory)
	f.storeNumbers()
	for sql, wanted := range map[string]bool{
		"SELECT n FROM numbers LIMIT 3":                                                        false,
		"SELECT i FROM generate_series(1, 1000) i WHERE i % 7 IN (1, 2) LIMIT 3":               false,
		"SELECT n, generate_series(1, 2) FROM numbers LIMIT 3":                                 false,
		"WITH u AS (SELECT n FROM numbers UNION ALL SELECT n FROM numbers) TABLE u LIMIT 3":    false,
		"SELECT n FROM numbers JOIN (VALUES (1), (2)) v(n) USING (n) LIMIT 3":                  false,
		"SELECT count(*) FROM numbers, generate_series(1, n)":                                  false,
		"SELECT n, rank() OVER (ORDER BY word) FROM numbers":                                   false,
		"SELECT n, rank() OVER (ORDER BY word) FROM numbers LIMIT 3":                           true,
		"SELECT i FROM generate_series(1, 1000) i WHERE i % 7 IN (1, 2, 3, 4, 6) LIMIT 3":      true,
		"SELECT i FROM generate_series(1, 1000) i WHERE i IN (SELECT n FROM numbers) OFFSET 3": true,
	} {
		lines, err := f.engine.Explain(t.Context(), f, parseSelect(t, sql), nil, nil, ExplainOptions{})
		require.NoError(t, err, sql)
		plan := strings.Join(lines, "\n")
		sorts := strings.Contains(plan, "Order by") || strings.Contains(plan, "Top n")
		assert.Equal(t, wanted, sorts, "%s\n%s", sql, plan)
	}
}

func TestTheElementsOfOneRowStayTogetherAcrossFiles(t *testing.T) {
	f := newFixture(t, smallMemory)
	f.storeNumbers()
	const sql = "SELECT array_agg(x) FROM numbers, unnest(ARRAY[n, -n]) x WHERE n IN (1, 101, 201)"
	assert.Equal(t, []string{`"{1,-1,101,-101,201,-201}"`}, f.rows(sql))
}
