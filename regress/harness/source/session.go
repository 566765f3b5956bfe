package source

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

// Null is how a session prints NULL.
const Null = "NULL"

// Session is a connection to Postgres, MySQL or Serac.
type Session interface {
	// Try returns the last statement's rows, with bars between their values. Postgres runs all the statements in one
	// transaction, and MySQL each in its own. A semicolon ends a statement only before white space.
	Try(sql string) ([]string, error)
	Close()
}

// IsRefusal reports whether a server has understood a statement and refused it, as it does a second row with one key.
func IsRefusal(err error) bool {
	if report, ok := errors.AsType[*pgconn.PgError](err); ok {
		return report.Code != "42601"
	}
	report, ok := errors.AsType[*mysql.MyError](err)
	return ok && report.Code != mysql.ER_PARSE_ERROR
}

type postgresSession struct{ conn *pgconn.PgConn }

func connectToPostgres(t testing.TB, url string) Session {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	require.NoError(t, err)
	return postgresSession{conn}
}

func (s postgresSession) Try(sql string) (rows []string, _ error) {
	ctx, cancel := harness.Context()
	defer cancel()
	results, err := s.conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, err
	}
	for _, row := range results[len(results)-1].Rows {
		values := make([]string, len(row))
		for i, value := range row {
			values[i] = string(value)
			if value == nil {
				values[i] = Null
			}
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	return rows, nil
}

func (s postgresSession) Close() { _ = s.conn.Close(context.Background()) }

type mysqlSession struct{ conn *client.Conn }

func connectToMySQL(t testing.TB, server *testbed.MySQL, database string) Session {
	t.Helper()
	conn, err := server.Connect(database)
	require.NoError(t, err)
	return mysqlSession{conn}
}

var statementEnd = regexp.MustCompile(`;\s+`)

func (s mysqlSession) Try(sql string) (rows []string, err error) {
	var result *mysql.Result
	for _, statement := range statementEnd.Split(sql, -1) {
		result, err = s.conn.Execute(statement)
		if err != nil {
			return nil, err
		}
	}
	if result.Resultset == nil {
		return nil, nil
	}
	for number, row := range result.Values {
		values := make([]string, len(row))
		for i := range row {
			values[i], _ = result.GetString(number, i)
			if row[i].Value() == nil {
				values[i] = Null
			}
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	return rows, nil
}

func (s mysqlSession) Close() { _ = s.conn.Quit() }
