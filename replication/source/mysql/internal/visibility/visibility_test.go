package visibility

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication/source/mysql/internal/mysqltest"
)

func await(t *testing.T, fake *mysqltest.Server) {
	server, conn := fake.Open()
	end := fake.LogEnd()
	point, err := Await(t.Context(), server, conn, func() {})
	require.NoError(t, err)
	require.Equal(t, end, point)
}

func TestOnlyTheGTIDsThatWerePendingAtFirstAreAwaited(t *testing.T) {
	fake := mysqltest.Start(t)
	answers := []string{"uuid:7#12:8#13", "uuid:8#13:9#12", "uuid:9#12:10#13"}
	fake.AnswerFunc("gtid_owned", func(string) (mysqltest.Rows, uint16) {
		return mysqltest.Rows{{answers[fake.Count("gtid_owned")-1]}}, 0
	})
	await(t, fake)
	require.Equal(t, 3, fake.Count("gtid_owned"))
}

func TestCommitsWithoutGTIDsAreCountedOffInTheLog(t *testing.T) {
	const counter = "ongoing_anonymous_transaction_count"
	fake := mysqltest.Start(t)
	fake.Define("t", "id")
	// Two commits are always pending. The second that is logged after the point comes during the last poll but one.
	fake.AnswerFunc(counter, func(string) (mysqltest.Rows, uint16) {
		if polls := fake.Count(counter); polls == 1 || polls == pollsWithoutLog {
			fake.Commit(mysqltest.Insert, "t", []int32{1})
		}
		return mysqltest.Rows{{counter, "2"}}, 0
	})
	await(t, fake)
	require.Equal(t, pollsWithoutLog+1, fake.Count(counter))
}
