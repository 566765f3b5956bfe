package snapshot

import (
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/mysqltest"
	"serac/replication/source/mysql/internal/mysqltest/subscribed"
	"serac/replication/source/mysql/internal/pool"
	"serac/replication/source/mysql/internal/review"
	"serac/replication/source/mysql/internal/stream"
)

// newTaker is for the table t (id, v), in which every read view sees the rows (1, 10), (2, 20) and (3, 30).
func newTaker(t *testing.T) (*mysqltest.Server, *Taker) {
	fake := mysqltest.Start(t)
	fake.Define("t", "id", "v")
	fake.Define("u", "id")
	fake.Answer("`v` FROM `shop`.`t`", []string{"1", "10"}, []string{"2", "20"}, []string{"3", "30"})
	start, tables := subscribed.Now(t, fake)
	_, conn := fake.Open()
	reviewed, err := review.Run(t.Context(), conn, start, fake.Config(), tables)
	require.NoError(t, err)
	tables[0].Uncopied = true
	return fake, NewTaker(stream.NewPlan(start, fake.Config(), reviewed, tables), pool.New(start.Server))
}

func take(t *testing.T, taker *Taker) source.Snapshot {
	s, err := taker.Take(t.Context(), 0, func(int, string) {})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func read(t *testing.T, s source.Snapshot) (rows []string, _ error) {
	parts, _, err := s.Split(t.Context(), 0, 1)
	if err != nil {
		return nil, err
	}
	err = parts[0](t.Context(), func(change source.Change) error {
		rows = append(rows, mysqltest.PrintRow(change.New))
		return nil
	})
	return rows, err
}

func TestRowsThatChangeWhileTheViewBeginsComeFromTheLog(t *testing.T) {
	fake, taker := newTaker(t)
	fake.Once("START TRANSACTION", func() {
		fake.Commit(mysqltest.Update, "t", []int32{1, 10}, []int32{4, 11})
		fake.Commit(mysqltest.Update, "t", []int32{2, 20}, []int32{2, 21})
		fake.Commit(mysqltest.Insert, "t", []int32{5, 50})
		fake.Commit(mysqltest.Delete, "t", []int32{5, 50})
	})
	s := take(t, taker)
	require.Equal(t, taker.plan.Start.Position(fake.LogEnd()), s.Position())
	fake.Commit(mysqltest.Delete, "t", []int32{3, 30})
	rows, err := read(t, s)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"2,21", "3,30", "4,11"}, rows)
}

func TestTheViewWaitsUntilEveryPendingCommitIsInTheWindow(t *testing.T) {
	fake, taker := newTaker(t)
	// One commit is always pending. Only a look into the log shows a later transaction that can be that one.
	fake.AnswerFunc("gtid_owned", func(string) (mysqltest.Rows, uint16) {
		if fake.Count("gtid_owned") == 2 {
			fake.Commit(mysqltest.Delete, "t", []int32{1, 10})
		}
		return mysqltest.Rows{{"uuid:7#12"}}, 0
	})
	rows, err := read(t, take(t, taker))
	require.NoError(t, err)
	require.Equal(t, 8, fake.Count("gtid_owned"))
	require.Equal(t, []string{"2,20", "3,30"}, rows)
}

// keepTruncating makes the window of every snapshot ambiguous.
func keepTruncating(fake *mysqltest.Server) {
	fake.AnswerFunc("START TRANSACTION", func(string) (mysqltest.Rows, uint16) {
		fake.LogStatement("TRUNCATE t")
		return nil, 0
	})
}

func TestOnlyAnAmbiguousWindowNeedsALockAndOnlyOnItsTable(t *testing.T) {
	fake, taker := newTaker(t)
	fake.Answer("SHOW GRANTS", []string{"GRANT SELECT, LOCK TABLES ON *.* TO serac"})
	fake.Once("START TRANSACTION", func() { fake.LogStatement("TRUNCATE u") })
	take(t, taker)
	require.Zero(t, fake.Count("LOCK TABLES"))

	keepTruncating(fake)
	s := take(t, taker)
	require.Equal(t, taker.plan.Start.Position(fake.LogEnd()), s.Position())
	rows, err := read(t, s)
	require.NoError(t, err)
	require.Len(t, rows, 3)
	require.Equal(t, 1, fake.Count("LOCK TABLES `shop`.`t` READ"))
	require.Zero(t, fake.Count("`u` READ"))
}

func TestALockThatFailsIsNotAskedForAgainSoon(t *testing.T) {
	fake, taker := newTaker(t)
	fake.Answer("SHOW GRANTS", []string{"GRANT ALL PRIVILEGES ON *.* TO serac"})
	fake.Fail("LOCK TABLES", mysql.ER_LOCK_WAIT_TIMEOUT)
	keepTruncating(fake)
	for range 2 {
		_, err := taker.Take(t.Context(), 0, func(int, string) {})
		require.ErrorIs(t, err, source.ErrSnapshotOutdated)
	}
	require.Equal(t, 1, fake.Count("LOCK TABLES"))
}

func TestATableThatIsAlteredAfterTheSnapshotIsNotRead(t *testing.T) {
	fake, taker := newTaker(t)
	s := take(t, taker)
	fake.LogStatement("ALTER TABLE t DROP v, ADD v int")
	rows, err := read(t, s)
	require.ErrorIs(t, err, source.ErrSnapshotOutdated)
	require.Empty(t, rows)
}
