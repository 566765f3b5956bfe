package review

import (
	"slices"
	"strconv"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/checkpoint"
	"serac/replication/source/mysql/internal/mysqltest"
	"serac/replication/source/mysql/internal/mysqltest/subscribed"
)

// subscribe makes the table t (id, v), and returns a function that reviews it as the server then is.
func subscribe(t *testing.T) (*mysqltest.Server, func() *Review) {
	fake := mysqltest.Start(t)
	fake.Define("t", "id", "v")
	start, tables := subscribed.Now(t, fake)
	return fake, func() *Review {
		_, conn := fake.Open()
		r, err := Run(t.Context(), conn, start, fake.Config(), tables)
		require.NoError(t, err)
		return r
	}
}

func TestAnAlterDuringTheReviewStartsItOver(t *testing.T) {
	fake, review := subscribe(t)
	// The columns have been read by then, so the first survey lacks the new one.
	fake.Once("information_schema.STATISTICS", func() {
		fake.LogStatement("ALTER TABLE t ADD w int")
		fake.Define("t", "id", "v", "w")
	})
	r := review()
	_, at := checkpoint.SplitPosition(r.Position)
	require.Equal(t, fake.LogEnd(), at)
	require.Equal(t, source.Evolved, r.Tables[0].Diff.Outcome)
	require.Equal(t, []int{1, 2, 3}, r.Tables[0].Diff.Table.ColumnIDs)
}

func TestAChangeThatTheLogLacksIsARewrite(t *testing.T) {
	fake, review := subscribe(t)
	before := review()
	require.Equal(t, source.Same, before.Tables[0].Diff.Outcome)
	_, conn := fake.Open()
	require.NoError(t, before.CheckCatalog(t.Context(), conn))

	fake.Define("t", "id", "w")
	require.ErrorIs(t, before.CheckCatalog(t.Context(), conn), source.ErrChanged)
	diff := review().Tables[0].Diff
	require.Equal(t, source.Rewritten, diff.Outcome)
	require.Contains(t, diff.Alteration, "the log does not explain")
}

func TestAReplicaFollowsItsTableOnlyWhileItsNameIsFree(t *testing.T) {
	fake, review := subscribe(t)
	fake.LogStatement("RENAME TABLE t TO old")
	fake.Define("t")
	fake.Define("old", "id", "v")
	tables := review().Tables
	require.Len(t, tables, 1)
	require.Equal(t, source.Evolved, tables[0].Diff.Outcome)
	require.Equal(t, "old", tables[0].Diff.Table.Name)

	fake.LogStatement("CREATE TABLE t (id int PRIMARY KEY)")
	fake.Define("t", "id")
	tables = review().Tables
	require.Len(t, tables, 2)
	require.Equal(t, "t", tables[0].Diff.Table.Name)
	require.Equal(t, "Another table has taken its name.", tables[0].Diff.Alteration)
	require.Equal(t, "old", tables[1].Diff.Table.Name)
}

func TestWaysToLeaveTheCatalog(t *testing.T) {
	for sql, outcome := range map[string]source.Outcome{
		"DROP TABLE t":                  source.Dropped,
		"RENAME TABLE t TO elsewhere.t": source.Unpublished,
		"REVOKE SELECT ON t FROM serac": source.Same,
	} {
		fake, review := subscribe(t)
		fake.LogStatement(sql)
		fake.Define("t")
		fake.Fail("SHOW CREATE TABLE", mysql.ER_TABLEACCESS_DENIED_ERROR)
		diff := review().Tables[0].Diff
		require.Equal(t, outcome, diff.Outcome, sql)
		require.Equal(t, outcome == source.Same, diff.Unreadable != nil, sql)
	}
}

func TestABacklogIsReadOnlyToExplainAChange(t *testing.T) {
	fake, review := subscribe(t)
	for range 2 {
		fake.Commit(mysqltest.Insert, "t", slices.Repeat([][]int32{{1, 2}}, peekBytes/10)...)
	}
	r := review()
	require.Less(t, r.ScannedTo, r.Position)

	fake.LogStatement("ALTER TABLE t DROP v")
	fake.Define("t", "id")
	r = review()
	require.Equal(t, r.Position, r.ScannedTo)
	require.Equal(t, source.Evolved, r.Tables[0].Diff.Outcome)
}

func TestAReviewWaitsForATableThatHasJustBeenDropped(t *testing.T) {
	fake, review := subscribe(t)
	fake.LogStatement("DROP TABLE t")
	fake.Define("t")
	fake.Answer("unix_timestamp()", []string{strconv.Itoa(mysqltest.EventTime + 1)})
	fake.Once("SHOW CREATE TABLE", func() {
		fake.LogStatement("CREATE TABLE t (id int PRIMARY KEY)")
		fake.Define("t", "id")
	})
	require.Equal(t, source.Rewritten, review().Tables[0].Diff.Outcome)
}

func TestAnotherServerIsSuspectedOnceAndDoesNotShareALaterPosition(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.Define("t", "id")
	start, tables := subscribed.Now(t, fake)
	fake.Commit(mysqltest.Insert, "t", []int32{1})
	fake.Set("server_uuid", "second")
	server, conn := fake.Open()
	start.Server = server
	review := func(table source.Table) source.TableDiff {
		r, err := Run(t.Context(), conn, start, fake.Config(), []source.Table{table})
		require.NoError(t, err)
		return r.Tables[0].Diff
	}
	first := review(tables[0])
	require.Equal(t, source.Same, first.Outcome)
	require.Contains(t, first.Suspicion, "another server")
	require.Equal(t, source.TableDiff{Table: first.Table}, review(first.Table))

	tables[0].Since = start.Position(fake.LogEnd())
	require.Equal(t, source.Rewritten, review(tables[0]).Outcome)
}

func TestARewrittenTablesFingerprintKnowsWhereItHolds(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.Define("t", "id", "v")
	start, tables := subscribed.Now(t, fake)
	fake.LogStatement("ALTER TABLE t ADD w int DEFAULT (v)")
	fake.Define("t", "id", "v", "w")
	for _, outcome := range []source.Outcome{source.Rewritten, source.Same} {
		server, conn := fake.Open()
		start.Server = server
		r, err := Run(t.Context(), conn, start, fake.Config(), tables)
		require.NoError(t, err)
		require.Equal(t, outcome, r.Tables[0].Diff.Outcome)
		tables[0] = r.Tables[0].Diff.Table
	}
}
