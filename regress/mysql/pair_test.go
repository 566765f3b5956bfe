package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

// environment is a server and a running PyIceberg, which the subtests of a test share.
type environment struct {
	server  *testbed.MySQL
	request *json.Encoder
	reply   *json.Decoder
}

func startEnvironment(t testing.TB, options ...string) *environment {
	env := &environment{}
	env.request, env.reply = harness.ServeJSON(t,
		(&harness.Pair{T: t, Serac: &harness.Serac{}}).Python("cells.py"))
	env.server = testbed.StartMySQL(t, options...)
	return env
}

// mysqlPair is the database pub, and a Serac whose account has the least privileges that will do.
type mysqlPair struct {
	*harness.Pair
	environment
}

func (env *environment) newPair(t testing.TB) *mysqlPair {
	p := &mysqlPair{&harness.Pair{T: t, Connection: env.server.URL("reader"), Serac: harness.StartSerac(t)}, *env}
	p.session("").run(`DROP DATABASE IF EXISTS pub; DROP DATABASE IF EXISTS other; CREATE DATABASE pub;
		CREATE DATABASE other;
		DROP USER IF EXISTS reader; CREATE USER reader IDENTIFIED BY '` + testbed.MySQLPassword + `';
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader; GRANT SELECT ON pub.* TO reader`)
	return p
}

type mysqlSession struct {
	t testing.TB
	*client.Conn
}

func (p *mysqlPair) session(database string) mysqlSession {
	p.T.Helper()
	conn, err := p.server.Connect(database)
	require.NoError(p.T, err)
	p.T.Cleanup(func() { _ = conn.Close() })
	return mysqlSession{p.T, conn}
}

// run takes statements with a semicolon and white space between them, and returns the last one's rows.
func (s mysqlSession) run(sql string) (rows [][]string) {
	s.t.Helper()
	for statement := range strings.SplitSeq(strings.ReplaceAll(sql, ";\n", "; "), "; ") {
		result, err := s.Execute(statement)
		require.NoError(s.t, err, "%.300s", statement)
		for rows = nil; result.Resultset != nil && len(rows) < len(result.Values); {
			values := make([]string, len(result.Fields))
			for i := range values {
				values[i], _ = result.GetString(len(rows), i)
				if result.Values[len(rows)][i].Value() == nil {
					values[i] = "NULL"
				}
			}
			rows = append(rows, values)
		}
	}
	return rows
}

// repeat runs the statements in a circle, until one fails or the context ends.
func (s mysqlSession) repeat(ctx context.Context, statements ...string) error {
	for i := 0; ctx.Err() == nil; i++ {
		if _, err := s.Execute(statements[i%len(statements)]); err != nil {
			return err
		}
	}
	return nil
}

func (s mysqlSession) list(sql string) (items []string) {
	s.t.Helper()
	for _, row := range s.run(sql) {
		items = append(items, row[0])
	}
	return items
}

func (p *mysqlPair) OnPublisher(sql string) string {
	p.T.Helper()
	s := p.session("pub")
	defer func() { _ = s.Quit() }()
	return strings.Join(s.list(sql), "\n")
}

// setGlobal lasts until the end of the test.
func (p *mysqlPair) setGlobal(variable, value string) (undo func()) {
	s := p.session("")
	s.run(fmt.Sprintf("SET @before = @@global.%s; SET GLOBAL %[1]s = %s", variable, value))
	undo = func() { s.run("SET GLOBAL " + variable + " = @before") }
	p.T.Cleanup(undo)
	return undo
}

// whileDown makes changes that the subscription finds as a backlog.
func (p *mysqlPair) whileDown(sql string) {
	p.T.Helper()
	p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
	p.OnPublisher(sql)
	p.OnSerac("ALTER SUBSCRIPTION sub ENABLE")
}
