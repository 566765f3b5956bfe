package queries

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/regress/harness"
)

// prunedColumn has values on the edges of partitions, of bounds and of days on which clocks change.
type prunedColumn struct {
	name, kind string
	// terms and shown have # for the column. The values are also the constants that it is compared with, as are others.
	terms, shown, values, others []string
}

var (
	momentTerms = []string{"#", "year(#)", "month(#)", "day(#)", "hour(#)", "bucket(3, #)"}
	momentShown = []string{
		"#", "#::date", "#::timestamp", "#::timestamptz", "#::timestamp(0)",
		"#::date::timestamptz", "date_trunc('hour', #)", "date_trunc('day', #)",
		"date_trunc('week', #)", "date_trunc('month', #)::date", "date_trunc('year', #)",
	}
	moments = []string{
		"'0001-01-01 00:00'", "'1969-12-31 23:59:59.999999'", "'1970-01-01 00:00'",
		"'1970-01-01 00:59:59.7'", "'2011-12-29 23:30'", "'2011-12-30 10:00'",
		"'2025-12-31 23:59:59.999999'", "'2026-01-01 00:00'", "'2026-01-01 05:00'",
		"'2026-03-08 02:30'", "'2026-03-08 07:00'", "'2026-03-09 00:00'",
		"'2026-11-01 01:30'", "'2026-11-01 05:30'", "'2026-11-02 04:30'",
	}
	otherMoments = []string{
		"date '2026-03-08'", "date '2025-12-31'", "timestamp '2026-11-01 01:30'",
		"timestamptz '2026-01-01 00:00Z'", "'infinity'", "'-infinity'",
	}
	longText      = strings.Repeat("é", 40)
	prunedColumns = []prunedColumn{
		{"instant", "timestamptz", momentTerms, momentShown, moments, otherMoments},
		{"moment", "timestamp", momentTerms, momentShown, moments, otherMoments},
		{"day", "date", []string{
			"#", "year(#)", "month(#)", "day(#)", "bucket(3, #)",
		}, momentShown, moments, otherMoments},
		{"n", "int", []string{
			"#", "truncate(10, #)", "truncate(7, #)", "bucket(3, #)",
		}, []string{"#", "#::bigint", "#::real", "#::numeric"},
			[]string{
				"'-2147483648'", "-11", "-10", "-1", "0", "9", "10", "2147483647",
			}, []string{"9.5", "10.0", "5000000000", "9::smallint"}},
		{"cost", "numeric(6, 2)", []string{"#", "truncate(50, #)", "bucket(3, #)"},
			[]string{"#", "#::int", "#::numeric(6, 1)"},
			[]string{
				"-9999.99", "-0.01", "0", "0.49", "0.5", "1.28", "100",
			}, []string{"0.495", "0.500", "100::bigint", "'NaN'::numeric", "0.5::float8"}},
		{"ratio", "float8", []string{"#"}, []string{"#"}, []string{
			"'NaN'", "'-0'", "0", "1.5", "'infinity'", "'-infinity'",
		}, nil},
		{"words", "text", []string{
			"#", "truncate(1, #)", "truncate(3, #)", "bucket(3, #)",
		}, []string{"#", "#::varchar", "#::char(2)", "#::varchar(1)", "lower(#)"},
			[]string{
				"''", "'a'", "'a '", "'B'", "'abcd'", "'🏔'", "'" + longText + "a'",
				"'" + longText + "z'", "repeat(chr(1114111), 30)",
			}, []string{"'abc'", "'a'::char(3)"}},
		{"code", "char(3)", []string{"#", "truncate(2, #)", "bucket(3, #)"}, []string{"#", "#::text"},
			[]string{"''", "'a'", "'ab'", "'abc'"}, []string{"'a '", "'a'::text", "'ab '::varchar"}},
		{"loose", "numeric", []string{"#", "bucket(3, #)"}, []string{"#"},
			[]string{"1", "1.0", "9", "10", "-2.5", "'NaN'"}, nil},
		{"span", "interval", []string{"#", "bucket(3, #)"}, []string{"#"}, []string{
			"'1 day'", "'24 hours'", "'9 hours'", "'-1 year'",
		}, nil},
		{"bytes", "bytea", []string{"#", "truncate(1, #)", "bucket(3, #)"}, []string{"#"}, []string{
			"''", `'\x00'`, `'\x7f01'`, `'\x80'`, `'\xffff'`,
		}, nil},
		{"ident", "uuid", []string{"#", "bucket(3, #)"}, []string{"#"}, []string{
			"'00000000000000000000000000000001'", "'7FFFFFFF000000000000000000000000'",
			"'a0000000000000000000000000000000'",
		}, nil},
		{"clock", "time", []string{"#", "bucket(3, #)"}, []string{"#"},
			[]string{"'00:00'", "'12:00'", "'23:59:59.999999'"}, []string{"'24:00'"}},
		{"flag", "boolean", []string{"#"}, []string{"#", "(NOT #)"}, []string{"true", "false"}, nil},
	}
	prunedZones = []string{"UTC", "UTC", "America/New_York", "Pacific/Apia", "Asia/Kathmandu", "Australia/Lord_Howe"}
	// Each has # for the table and ? for a condition on it.
	prunedQueries = []string{
		"# e WHERE ?", "# e WHERE ?", "# e WHERE ?", "(SELECT * FROM #) e WHERE ?",
		"ids LEFT JOIN # e USING (id) WHERE ?", "ids FULL JOIN # e USING (id) WHERE (?) IS NOT FALSE",
		"(SELECT e.id FROM ids LEFT JOIN # e ON e.id = ids.id AND (?)) s",
		"(SELECT ids.id FROM ids RIGHT JOIN # e ON e.id = ids.id AND (?) WHERE ids.id IS NULL) s",
		"(SELECT * FROM # ORDER BY id LIMIT 9) e WHERE ?",
		"(SELECT v, row_number() OVER w AS id FROM # WINDOW w AS (ORDER BY id)) e WHERE ?",
	}
	skippedFiles = regexp.MustCompile(`(\d+) of (\d+) data files`)
)

func drawn(random *rand.Rand, lists ...[]string) string {
	var all []string
	for _, list := range lists {
		all = append(all, list...)
	}
	return all[random.IntN(len(all))]
}

func (c prunedColumn) condition(random *rand.Rand, depth int) string {
	shown := strings.ReplaceAll(drawn(random, []string{"#"}, c.shown), "#", "e.v")
	constant := func() string { return drawn(random, c.values, c.others) }
	switch roll := random.IntN(10); {
	case roll < 2 && depth > 0:
		return "(" + c.condition(random, depth-1) + drawn(random, []string{" AND ", " OR ", " OR NOT "}) +
			c.condition(random, depth-1) + ")"
	case roll == 2:
		return fmt.Sprintf("%s %s %s AND %s",
			shown, drawn(random, []string{"BETWEEN", "BETWEEN SYMMETRIC", "NOT BETWEEN"}), constant(), constant())
	case roll == 3:
		return fmt.Sprintf("%s IN (%s, %s)", shown, constant(), drawn(random, c.values, []string{"NULL"}))
	case roll == 4:
		return fmt.Sprintf("%s %s %s", constant(), drawn(random, []string{"=", "<", ">="}), shown)
	default:
		return fmt.Sprintf("%s %s %s",
			shown, drawn(random, []string{"=", "=", "<", "<=", ">", ">=", "<>", "IS NOT DISTINCT FROM"}), constant())
	}
}

// A heap has no files to skip, so it gives the right answer. Half of each table has an earlier spec.
func TestPruningLosesNoRow(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	random := rand.New(rand.NewPCG(*generatorSeed, 0))
	conn := harness.Connect(t, s.URL()).PgConn()
	answer := func(sql string) (text string, err error) {
		results, err := conn.Exec(t.Context(), sql).ReadAll()
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%s", results[len(results)-1].Rows), nil
	}
	harness.Run(t, s.URL(), "CREATE TABLE ids AS SELECT generate_series(0, 40) AS id")
	answered := 0
	pruned := 0
	for _, c := range prunedColumns {
		rows := "(0, NULL)"
		for i, value := range c.values {
			rows += fmt.Sprintf(", (%d, %s)", i+1, value)
		}
		harness.Run(t, s.URL(), fmt.Sprintf(`DROP TABLE IF EXISTS plain; CREATE TABLE plain (id int, v %s);
			INSERT INTO plain VALUES %s; INSERT INTO plain SELECT id + 20, v FROM plain`, c.kind, rows))
		for _, term := range c.terms {
			earlier := strings.ReplaceAll(drawn(random, c.terms), "#", "v")
			term := strings.ReplaceAll(term, "#", "v")
			harness.Run(t, s.URL(), `DROP TABLE IF EXISTS parted;
				CREATE TABLE parted USING iceberg
					WITH (partition_by = '`+earlier+`') AS SELECT * FROM plain
				WHERE id < 20`)
			harness.Run(t, s.URL(), "ALTER TABLE parted SET (partition_by = '"+term+"')")
			harness.Run(t, s.URL(), "INSERT INTO parted SELECT * FROM plain WHERE id >= 20")
			for range *generatorCount / 400 {
				zone := "SET TimeZone = '" + drawn(random, prunedZones) + "'; "
				query := "SELECT count(*), string_agg(id::text, ' ' ORDER BY id) FROM " +
					strings.Replace(drawn(random, prunedQueries), "?", c.condition(random, 2), 1)
				wanted, err := answer(zone + strings.ReplaceAll(query, "#", "plain"))
				if err != nil {
					continue // not every constant fits every type
				}
				query = strings.ReplaceAll(query, "#", "parted")
				got, err := answer(query)
				require.NoError(t, err, query)
				require.Equal(t, wanted, got, "%s by %s and then %s: %s", c.kind, earlier, term, zone+query)
				plan, err := answer("EXPLAIN " + query)
				require.NoError(t, err, query)
				files := skippedFiles.FindStringSubmatch(plan)
				answered++
				if files[1] != files[2] {
					pruned++
				}
			}
		}
	}
	t.Logf("%d queries were answered, and %d of them skipped files", answered, pruned)
	require.Greater(t, pruned, answered/5)
}
