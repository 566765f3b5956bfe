package regress

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

// reply is the first row of the last statement, or the SQLSTATE of an error.
type reply struct {
	text string
	err  error
}

func ask(conn *pgx.Conn, sql string) reply {
	ctx, cancel := patiently()
	defer cancel()
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	if report, refused := errors.AsType[*pgconn.PgError](err); refused {
		return reply{report.Code, err}
	}
	if err != nil || len(results[len(results)-1].Rows) == 0 {
		return reply{err: err}
	}
	return reply{text: string(bytes.Join(results[len(results)-1].Rows[0], []byte("|")))}
}

// askAndWait starts statements, and returns once the server shows that they wait for a lock.
func askAndWait(t *testing.T, server string, conn *pgx.Conn, sql string) <-chan reply {
	pid := conn.PgConn().PID()
	replies := make(chan reply, 1)
	go func() { replies <- ask(conn, sql) }()
	eventually(t, server, fmt.Sprintf("SELECT wait_event_type FROM pg_stat_activity WHERE pid = %d", pid), "Lock")
	return replies
}

// playConcurrently runs testdata/concurrent.sql, with the session b on the second server.
func playConcurrently(t *testing.T, first, second string) {
	servers := map[string]string{"a": first, "b": second, "ann": first}
	sessions := map[string]*pgx.Conn{}
	waiting := map[string]<-chan reply{}
	for number, line := range strings.Split(strings.TrimSpace(readFile(t, "testdata/concurrent.sql")), "\n") {
		if strings.HasPrefix(line, "--") {
			continue
		}
		name, rest, _ := strings.Cut(line, ":")
		sql, wanted, hasOutcome := strings.Cut(rest, " => ")
		if sessions[name] == nil && name == "ann" {
			sessions[name] = connect(t, loginAs(t, first, "ann", "secret"))
		} else if sessions[name] == nil {
			sessions[name] = connect(t, servers[name])
		}
		var got reply
		switch {
		case wanted == "waits":
			waiting[name] = askAndWait(t, servers[name], sessions[name], sql)
			continue
		case sql == "":
			got = <-waiting[name]
		default:
			got = ask(sessions[name], sql)
		}
		if hasOutcome {
			require.Equal(t, wanted, got.text, "line %d: %s: %v", number+1, line, got.err)
		} else {
			require.NoError(t, got.err, "line %d: %s", number+1, line)
		}
	}
}

func TestConcurrentTransactions(t *testing.T) {
	t.Parallel()
	t.Run("heaps on one server", func(t *testing.T) {
		t.Parallel()
		server := startSerac(t).url()
		playConcurrently(t, server, server)
	})
	t.Run("Iceberg on two servers", func(t *testing.T) {
		t.Parallel()
		const inIceberg = "&default_table_access_method=iceberg"
		first, second := startTwo(t, nil)
		playConcurrently(t, first.serac.url()+inIceberg, second.serac.url()+inIceberg)
	})
}

// Every commit sweeps the heaps, and must leave those that the other sessions have yet to commit.
func TestSessionsBuildTheirOwnTablesAtOnce(t *testing.T) {
	t.Parallel()
	s := startSerac(t)
	run(t, s.url(), "CREATE TABLE counter AS SELECT 0 AS n")
	const sessions, rounds = 4, 5
	var builders sync.WaitGroup
	for session := range sessions {
		conn := connect(t, s.url())
		builders.Go(func() {
			for round := range rounds {
				name := fmt.Sprintf("t%d_%d", session, round)
				script := strings.ReplaceAll(`BEGIN; CREATE TABLE :t (n int); INSERT INTO :t VALUES (1); TRUNCATE :t; INSERT INTO :t VALUES (2);
					CREATE ROLE :t; GRANT SELECT ON counter TO :t; UPDATE counter SET n = n + 1; COMMIT; TABLE :t`, ":t", name)
				assert.Equal(t, reply{text: "2"}, ask(conn, script))
			}
		})
	}
	builders.Wait()
	const counts = "SELECT n, (SELECT count(*) FROM information_schema.table_privileges WHERE grantee <> 'postgres' AND table_name = 'counter') FROM counter"
	require.Equal(t, fmt.Sprintf("%d|%[1]d", sessions*rounds), run(t, s.url(), counts))
}

func TestASubscriptionWaitsForNoTransaction(t *testing.T) {
	t.Parallel()
	p := newPair(t, testbed.StartPostgres(t), nil)
	p.onPublisher(oneTable)
	p.onSerac("CREATE TABLE t (id int PRIMARY KEY); CREATE VIEW v AS SELECT id FROM t")
	stale, idle := connect(t, p.serac.url()), connect(t, p.serac.url())
	require.NoError(t, ask(stale, "BEGIN; INSERT INTO t VALUES (98)").err)
	require.NoError(t, ask(idle, "BEGIN; CREATE TABLE other (n int)").err)
	p.subscribe()
	p.sync()
	p.onPublisher("ALTER TABLE t RENAME TO renamed; INSERT INTO renamed VALUES (2)")
	p.sync()
	require.Equal(t, "40001", ask(stale, "INSERT INTO t VALUES (99)").text, "it must not write to the subscription's heap")
	require.NoError(t, ask(idle, "COMMIT").err)
	require.Equal(t, "1\n2", p.onSerac("SELECT * FROM renamed ORDER BY id"))
	require.Equal(t, "1\n2", p.onSerac("SELECT * FROM v ORDER BY id"))
}
