package queries

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

// readQueries reads one query from each line. Text parameters follow a \bind, separated by |.
func readQueries(t *testing.T, path string) (requests []request) {
	for line := range strings.Lines(harness.ReadFile(t, path)) {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "--") {
			continue
		}
		sql, arguments, bound := strings.Cut(line, ` \bind `)
		r := request{sql: sql}
		for argument := range strings.SplitSeq(arguments, "|") {
			if bound && argument == "NULL" {
				r.arguments = append(r.arguments, nil)
			} else if bound {
				r.arguments = append(r.arguments, []byte(argument))
			}
		}
		requests = append(requests, r)
	}
	require.NotEmpty(t, requests, path)
	return requests
}

func (o *oracle) expectSame(t *testing.T, r request, succeeds bool) {
	t.Helper()
	if code, _, difference := o.compare(t, r); difference != "" {
		t.Error(difference)
	} else if (code == "") != succeeds {
		t.Errorf("%s\n\tis in the wrong file: both give SQLSTATE %q", r.sql, code)
	}
}

// churn gives the replicas several files and position deletes.
const churn = `UPDATE vals SET id = id WHERE id IN (2, 5); UPDATE customers SET id = id WHERE id % 10 = 0;
	UPDATE orders SET id = id WHERE id % 10 = 0 OR id > 400`

func TestQueriesGiveTheAnswersOfPostgres(t *testing.T) {
	p := fixture.NewReplicated(t, harness.ReadFile(t, "testdata/schema.sql"))
	p.OnPublisher(churn)
	p.Sync()
	o := &oracle{
		theirs: harness.Connect(t, p.Publisher).PgConn(),
		ours:   harness.Connect(t, p.SeracAsShop()).PgConn(),
		zone:   "UTC",
	}
	paths, err := filepath.Glob("testdata/answers/*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			for _, r := range readQueries(t, path) {
				o.expectSame(t, r, true)
			}
		})
	}
	t.Run("time zones", func(t *testing.T) {
		defer o.setZone(t, "UTC")
		for _, zone := range []string{"America/New_York", "Asia/Kathmandu", "<+03>-03"} {
			o.setZone(t, zone)
			for _, r := range readQueries(t, "testdata/answers/time.sql") {
				o.expectSame(t, r, true)
			}
		}
	})
	t.Run("errors", func(t *testing.T) {
		for _, r := range readQueries(t, "testdata/errors.sql") {
			o.expectSame(t, r, false)
		}
	})
	t.Run("refusals", func(t *testing.T) {
		for _, r := range readQueries(t, "testdata/refused.sql") {
			postgresCode, seracCode, _ := o.compare(t, r)
			assert.Equal(t, []string{"", pgerror.FeatureNotSupported}, []string{postgresCode, seracCode}, r.sql)
		}
	})
	t.Run("generated", o.compareGenerated)
	t.Run("binary", func(t *testing.T) {
		for _, r := range readQueries(t, "testdata/binary.sql") {
			r.binaryResults = true
			o.expectSame(t, r, true)
		}
	})
	t.Run("binary parameters", func(t *testing.T) {
		for _, name := range strings.Fields("b s i l f d n loose x vc c bytes u day tm ts tz span j jb ints tags") {
			values := o.theirs.ExecParams(t.Context(), "SELECT "+name+", convert_to(pg_typeof("+name+
				")::text, 'UTF8') FROM vals", nil, nil, nil, []int16{1}).Read()
			require.NoError(t, values.Err)
			for _, value := range values.Rows {
				o.expectSame(t, request{
					sql:             "SELECT $1::" + string(value[1]),
					arguments:       value[:1],
					binaryArguments: true,
				}, true)
			}
		}
	})
}
