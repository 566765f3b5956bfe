package query

import (
	"context"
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
		"SELECT i, n FROM generate_series(1, 100000000) i, numbers LIMIT 3":                    false,
		"SELECT i, n FROM generate_series(1, 100000000) i LEFT JOIN numbers ON i = n LIMIT 3":  true,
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

func TestLimitEndsAnEndlessSeries(t *testing.T) {
	f := newFixture(t, smallMemory)
	f.storeNumbers()
	const series = "generate_series(1, 1000000000000000) i"
	assert.Len(t, f.rows("SELECT i, n FROM "+series+", numbers LIMIT 3"), 3)
	assert.Equal(t, []string{`"2"`, `"3"`},
		f.rows("SELECT (SELECT n FROM numbers WHERE n = i) FROM "+series+" OFFSET 1 LIMIT 2"))
}

func TestTheElementsOfOneRowStayTogetherAcrossFiles(t *testing.T) {
	f := newFixture(t, smallMemory)
	f.storeNumbers()
	const sql = "SELECT array_agg(x) FROM numbers, unnest(ARRAY[n, -n]) x WHERE n IN (1, 101, 201)"
	assert.Equal(t, []string{`"{1,-1,101,-101,201,-201}"`}, f.rows(sql))
}

// parentScope has one table, whose members are the fixture's numbers, twice.
type parentScope struct{ *fixture }

func (s parentScope) Table(ctx context.Context, _, name string) (*Relation, error) {
	if name != "parent" {
		return nil, nil
	}
	member, err := s.fixture.Table(ctx, "", "numbers")
	if err != nil {
		return nil, err
	}
	return &Relation{Name: member.Name, Columns: member.Columns, Members: []*Relation{member, member}}, nil
}

func TestAParentGivesOneMemberAfterAnother(t *testing.T) {
	f := newFixture(t, smallMemory)
	f.storeNumbers()
	statement := parseSelect(t, "SELECT array_agg(x) FROM parent, unnest(ARRAY[n, -n]) x WHERE n IN (1, 201)")
	rows, err := f.engine.Run(t.Context(), parentScope{f}, statement, nil, nil, nil)
	require.NoError(t, err)
	defer rows.Close()
	values, err := rows.Next()
	require.NoError(t, err)
	assert.Equal(t, "{1,-1,201,-201,1,-1,201,-201}", string(values[0]))
}

func TestKeysStaySmallThroughManyLevels(t *testing.T) {
	f := newFixture(t, 4*smallMemory)
	sql := "SELECT generate_series(3, 1, -1) AS n"
	for range 35 {
		sql = "SELECT n FROM (" + sql + " UNION ALL SELECT 0) s WHERE n > 0"
	}
	assert.Equal(t, []string{`"{3,2,1}"`}, f.rows("SELECT array_agg(n) FROM ("+sql+") s"))
}
