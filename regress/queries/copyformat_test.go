package queries

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

// load returns what the table holds after a COPY of the data alone, or the SQLSTATE.
func load(t *testing.T, conn *pgx.Conn, options, data string) string {
	harness.Outcome(t, conn, "TRUNCATE t")
	// With one byte in each message, every multi-byte character and escape is split.
	tag, err := conn.PgConn().CopyFrom(t.Context(), iotest.OneByteReader(strings.NewReader(data)), "COPY t "+options)
	if report, ok := errors.AsType[*pgconn.PgError](err); ok {
		return report.Code
	}
	require.NoError(t, err)
	return tag.String() + harness.Outcome(t, conn, "SELECT * FROM t ORDER BY id")
}

func TestCopyFormatsAreThoseOfPostgres(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	const table = "CREATE TABLE t (id int, words text DEFAULT 'none', cost numeric(4, 1))"
	p.OnPublisher(table)
	p.OnSerac(table + " USING iceberg")
	theirs := harness.Connect(t, p.Publisher)
	ours := harness.Connect(t, p.Serac.URL())

	const tricky = `TRUNCATE t; INSERT INTO t VALUES (1, E'tab\t line\n return\r back\\ "quote" , ; '' ünï', 1.25),
		(2, '', NULL), (3, NULL, 0), (4, '\.', -1), (5, '\N', 1), (6, 'null', 1)`
	for _, options := range []string{
		"", "(FORMAT binary)", "(FORMAT csv)", "CSV HEADER", "(DELIMITER ';', NULL 'null')",
		`(FORMAT csv, DELIMITER ';', NULL 'null', QUOTE '''', ESCAPE '\')`,
	} {
		harness.Outcome(t, theirs, tricky)
		harness.Outcome(t, ours, tricky)
		var wanted bytes.Buffer
		for _, source := range []string{
			"(SELECT words FROM t ORDER BY id)", "(SELECT FROM t)",
			"(SELECT * FROM t WHERE false)", "t (cost, id)", "t",
		} {
			var got bytes.Buffer
			wanted.Reset()
			wantedTag, err := theirs.PgConn().CopyTo(t.Context(), &wanted, "COPY "+source+" TO STDOUT "+options)
			require.NoError(t, err)
			tag, err := ours.PgConn().CopyTo(t.Context(), &got, "COPY "+source+" TO STDOUT "+options)
			require.NoError(t, err)
			assert.Equal(t, wantedTag.String()+wanted.String(), tag.String()+got.String(), source+options)
		}
		assert.Equal(t, load(t, theirs, "FROM STDIN "+options, wanted.String()),
			load(t, ours, "FROM STDIN "+options, wanted.String()), options)
	}

	for options, inputs := range map[string][]string{
		"FROM STDIN": {
			"", "1\ta\t1", "1\ta\t1\r\n2\tb\t2\r\n", "1\ta\t1\r2\tb\t2\r",
			"1\t\\101\\x42\\x\\q\\\n\t1.26\n", "1\t\\\\N\t\\N\n\\.\n", " 1 \t a \t 1 \n",
			"1\ta\n", "1\ta\t1\tmore\n", "x\ta\t1\n", "1\ta\t1000\n", "1\tcaf\xe9\t1\n", "1\t\\0\t1\n",
		},
		"(id) FROM STDIN": {"1\n2\n"},
		"FROM STDIN (FORMAT csv)": {`1,"a ""b""` + "\r\n" + `c",` + "\r\n", `1,a"b,c"d,1`,
			`1,"",1` + "\n2,,2", `1,"open,1`, `"1","\N","1"`},
		"FROM STDIN (FORMAT csv, HEADER)":                   {"", "anything\n1,a,1\n"},
		"FROM STDIN (FORMAT csv, FORCE_NULL (words, cost))": {`1,"",""`},
		"FROM STDIN (FORMAT csv, FORCE_NOT_NULL (words))":   {"1,,"},
		"FROM STDIN (FORMAT binary)": {"text",
			"PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x03\x00\x00"},
		"FROM STDIN (FORMAT xml)":     {""},
		"FROM STDIN (DELIMITER ';;')": {""},
		"(absent) FROM STDIN":         {""},
	} {
		for _, input := range inputs {
			assert.Equal(t, load(t, theirs, options, input), load(t, ours, options, input), "%s %q", options, input)
		}
	}

	// Unlike Postgres, Serac passes over a byte order mark, and loses no row behind an end marker.
	assert.Equal(t, load(t, theirs, "FROM STDIN CSV HEADER", "h\n1,a,1\n"),
		load(t, ours, "FROM STDIN (FORMAT csv, HEADER match)", "\uFEFFid,words,cost\n1,a,1\n"))
	assert.Equal(t, "22P04", load(t, ours, "FROM STDIN (FORMAT csv, HEADER match)", "id,cost,words\n"))
	assert.Equal(t, "22P04", load(t, ours, "FROM STDIN", "\\.\n1\ta\t1\n"))
	// It also counts a line's values before it reads them, so a blank line is not taken for a bad number.
	assert.Equal(t, "22P04", load(t, ours, "FROM STDIN", "1\ta\t1\n\n"))
	_, err := ours.PgConn().CopyFrom(t.Context(), strings.NewReader("1\ta\t1\n2\tb\tdear\n"), "COPY t FROM STDIN")
	require.Equal(t, "COPY t, line 2, column cost", harness.RequireCode(t, err, "22P02").Where)
	assert.Equal(t, "42501", harness.Outcome(t, ours, "COPY t TO 'out.txt'"))
}
