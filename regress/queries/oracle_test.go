package queries

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"serac/regress/harness"
)

// oracle sends the same query to Postgres and to Serac, and compares their answers.
type oracle struct {
	theirs, ours *pgconn.PgConn
	zone         string
}

func (o *oracle) setZone(t *testing.T, name string) {
	o.zone = name
	for _, conn := range []*pgconn.PgConn{o.theirs, o.ours} {
		require.NoError(t, conn.Exec(t.Context(), "SET timezone = '"+name+"'").Close())
	}
}

type request struct {
	sql                            string
	arguments                      [][]byte
	binaryArguments, binaryResults bool
}

// answer is all that a client learns from a query.
type answer struct {
	failure    *pgconn.PgError
	parameters []uint32
	fields     []string
	rows       []string
}

func (a answer) code() string {
	if a.failure == nil {
		return ""
	}
	return a.failure.Code
}

// builtIn maps the OID of a user-defined type to that of text, which is how Serac describes such types.
func builtIn(oid uint32) uint32 {
	if oid >= 10000 {
		return pgtype.TextOID
	}
	return oid
}

func (r request) ask(t *testing.T, conn *pgconn.PgConn) (a answer) {
	ctx, cancel := harness.Context()
	defer cancel()
	described, err := conn.Prepare(ctx, "", r.sql, nil)
	result := &pgconn.Result{Err: err}
	if err == nil {
		formats := map[bool][]int16{true: {pgtype.BinaryFormatCode}}
		result = conn.ExecPrepared(ctx, "", r.arguments, formats[r.binaryArguments], formats[r.binaryResults]).Read()
	}
	if errors.As(result.Err, &a.failure) {
		return a
	}
	require.NoError(t, result.Err, r.sql)
	for _, oid := range described.ParamOIDs {
		a.parameters = append(a.parameters, builtIn(oid))
	}
	for _, f := range described.Fields {
		if builtIn(f.DataTypeOID) != f.DataTypeOID {
			f.DataTypeSize = -1
		}
		a.fields = append(a.fields, fmt.Sprintln(f.Name, builtIn(f.DataTypeOID), f.DataTypeSize, f.TypeModifier))
	}
	for _, values := range result.Rows {
		var row string
		for _, value := range values {
			row += fmt.Sprintf("%t %q ", value != nil, value)
		}
		a.rows = append(a.rows, row)
	}
	if !isOrdered(r.sql) {
		slices.Sort(a.rows)
	}
	return a
}

var (
	literal       = regexp.MustCompile(`'[^']*'`)
	parenthesized = regexp.MustCompile(`\([^()]*\)`)
)

// isOrdered reports whether the outermost query has ORDER BY.
func isOrdered(sql string) bool {
	for sql = literal.ReplaceAllString(sql, ""); parenthesized.MatchString(sql); {
		sql = parenthesized.ReplaceAllString(sql, " ")
	}
	return strings.Contains(sql, "ORDER BY")
}

// compare returns both SQLSTATEs, and the first difference between the answers or "".
func (o *oracle) compare(t *testing.T, r request) (postgresCode, seracCode, difference string) {
	want := r.ask(t, o.theirs)
	got := r.ask(t, o.ours)
	differs := func(what string, want, got any) string {
		if fmt.Sprint(want) == fmt.Sprint(got) {
			return ""
		}
		return fmt.Sprintf("%s\n\t%s in Postgres: %v\n\t%s in Serac:    %v", r.sql, what, want, what, got)
	}
	if want.code() != got.code() {
		return want.code(), got.code(), differs("error", want.failure, got.failure)
	}
	difference = cmp.Or(differs("parameters", want.parameters, got.parameters),
		differs("fields", want.fields, got.fields), differs("rows", len(want.rows), len(got.rows)))
	for i := 0; i < len(want.rows) && difference == ""; i++ {
		difference = differs("row", want.rows[i], got.rows[i])
	}
	return want.code(), got.code(), difference
}
