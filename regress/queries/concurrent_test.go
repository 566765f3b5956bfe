package queries

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

// playConcurrently runs testdata/concurrent.sql, with the session b on the second server.
func playConcurrently(t *testing.T, first, second string) {
	servers := map[string]string{"a": first, "b": second, "ann": first}
	sessions := map[string]*pgx.Conn{}
	waiting := map[string]<-chan harness.Reply{}
	for number, line := range strings.Split(strings.TrimSpace(harness.ReadFile(t, "testdata/concurrent.sql")), "\n") {
		if strings.HasPrefix(line, "--") {
			continue
		}
		name, rest, _ := strings.Cut(line, ":")
		sql, wanted, hasOutcome := strings.Cut(rest, " => ")
		if sessions[name] == nil && name == "ann" {
			sessions[name] = harness.Connect(t, harness.LoginAs(t, first, "ann", "secret"))
		} else if sessions[name] == nil {
			sessions[name] = harness.Connect(t, servers[name])
		}
		var got harness.Reply
		switch {
		case wanted == "waits":
			waiting[name] = harness.AskAndWait(t, servers[name], sessions[name], sql)
			continue
		case sql == "":
			got = <-waiting[name]
		default:
			got = harness.Ask(sessions[name], sql)
		}
		if hasOutcome {
			require.Equal(t, wanted, got.Text, "line %d: %s: %v", number+1, line, got.Err)
		} else {
			require.NoError(t, got.Err, "line %d: %s", number+1, line)
		}
	}
}

func TestConcurrentTransactions(t *testing.T) {
	t.Parallel()
	t.Run("heaps on one server", func(t *testing.T) {
		t.Parallel()
		server := harness.StartSerac(t).URL()
		playConcurrently(t, server, server)
	})
	t.Run("Iceberg on two servers", func(t *testing.T) {
		t.Parallel()
		const inIceberg = "&default_table_access_method=iceberg"
		first, second := harness.StartTwoServers(t, nil)
		playConcurrently(t, first.Serac.URL()+inIceberg, second.Serac.URL()+inIceberg)
	})
}

// Every commit sweeps the heaps, and must leave those that the other sessions have yet to commit.
func TestSessionsBuildTheirOwnTablesAtOnce(t *testing.T) {
	t.Parallel()
	s := harness.StartSerac(t)
	harness.Run(t, s.URL(), "CREATE TABLE counter AS SELECT 0 AS n")
	const sessions, rounds = 4, 5
	var builders sync.WaitGroup
	for session := range sessions {
		conn := harness.Connect(t, s.URL())
		builders.Go(func() {
			for round := range rounds {
				name := fmt.Sprintf("t%d_%d", session, round)
				script := strings.ReplaceAll(`BEGIN; CREATE TABLE :t (n int); INSERT INTO :t VALUES (1); TRUNCATE :t;
					INSERT INTO :t VALUES (2);
					CREATE ROLE :t; GRANT SELECT ON counter TO :t; UPDATE counter SET n = n + 1; COMMIT;
					TABLE :t`, ":t", name)
				assert.Equal(t, harness.Reply{Text: "2"}, harness.Ask(conn, script))
			}
		})
	}
	builders.Wait()
	const counts = `SELECT n, (SELECT count(*) FROM information_schema.table_privileges WHERE grantee <> 'postgres'
		AND table_name = 'counter') FROM counter`
	require.Equal(t, fmt.Sprintf("%d|%[1]d", sessions*rounds), harness.Run(t, s.URL(), counts))
}

func TestASubscriptionWaitsForNoTransaction(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	p.OnSerac("CREATE TABLE t (id int PRIMARY KEY); CREATE VIEW v AS SELECT id FROM t")
	stale := harness.Connect(t, p.Serac.URL())
	idle := harness.Connect(t, p.Serac.URL())
	require.NoError(t, harness.Ask(stale, "BEGIN; INSERT INTO t VALUES (98)").Err)
	require.NoError(t, harness.Ask(idle, "BEGIN; CREATE TABLE other (n int)").Err)
	p.Subscribe()
	p.Sync()
	p.OnPublisher("ALTER TABLE t RENAME TO renamed; INSERT INTO renamed VALUES (2)")
	p.Sync()
	require.Equal(t, "40001", harness.Ask(stale, "INSERT INTO t VALUES (99)").Text,
		"it must not write to the subscription's heap")
	require.NoError(t, harness.Ask(idle, "COMMIT").Err)
	require.Equal(t, "1\n2", p.OnSerac("SELECT * FROM renamed ORDER BY id"))
	require.Equal(t, "1\n2", p.OnSerac("SELECT * FROM v ORDER BY id"))
}
