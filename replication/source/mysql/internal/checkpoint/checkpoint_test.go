package checkpoint

import (
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/mysqltest"
	"serac/replication/source/mysql/internal/publisher"
)

const someUUID = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

func at(offset int64) binlog.Coordinates { return binlog.Coordinates{File: 1, Offset: offset} }

func present(t *testing.T, fake *mysqltest.Server) source.Checkpoint {
	server, conn := fake.Open()
	now, err := Present(t.Context(), server, conn, "")
	require.NoError(t, err)
	return now
}

func locate(t *testing.T, fake *mysqltest.Server, from source.Checkpoint) (*ResumePoint, error) {
	server, conn := fake.Open()
	return Locate(t.Context(), server, conn, from)
}

func TestPositionsCompareAsStrings(t *testing.T) {
	require.Less(t, joinPosition(0, at(999)), joinPosition(0, at(1000)))
	require.Less(t, joinPosition(0, binlog.Coordinates{File: 9}), joinPosition(1, at(4)))
	parsed, err := ParsePosition("2/1/4567")
	require.NoError(t, err)
	require.EqualValues(t, "0002/0000000001/0000000004567", parsed)
	_, err = ParsePosition("0/16B3748")
	require.ErrorContains(t, err, "invalid position")
}

func TestACheckpointIsFoundUntilTheLogIsReset(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.LogStatement("FLUSH PRIVILEGES")
	from := present(t, fake)
	require.JSONEq(t, `{"server": "first", "stamp": 1}`, from.Origin)
	start, err := locate(t, fake, from)
	require.NoError(t, err)
	require.Equal(t, fake.LogEnd(), start.At)

	// The new log is first shorter, and then as long as the old one.
	fake.ResetLog(2)
	for range 2 {
		var gap *source.Gap
		_, err = locate(t, fake, from)
		require.ErrorAs(t, err, &gap)
		require.True(t, gap.Lasting)
		fake.LogStatement("FLUSH PRIVILEGES")
	}
}

func TestOnlyGTIDsLeadToAnotherServer(t *testing.T) {
	fake := mysqltest.Start(t)
	without := present(t, fake)
	fake.Set("gtid_mode", "ON")
	fake.Answer("gtid_executed", []string{someUUID + ":1-5"})
	with := present(t, fake)
	fake.Set("server_uuid", "second")

	_, err := locate(t, fake, without)
	require.ErrorContains(t, err, "another server than")
	start, err := locate(t, fake, with)
	require.NoError(t, err)
	require.Zero(t, start.At)
	require.Greater(t, start.Position(binlog.Coordinates{}), with.Position)

	var retried *source.Refusal
	fake.Answer("gtid_executed", []string{someUUID + ":1-4"})
	_, err = locate(t, fake, with)
	require.ErrorAs(t, err, &retried, "a replica may catch up")
}

func TestAnOriginHasWhatCameBeforeItsPosition(t *testing.T) {
	gtids, err := mysql.ParseMariadbGTIDSet("0-0-1")
	require.NoError(t, err)
	start := &ResumePoint{Server: &publisher.Server{ID: "first"}, GTIDs: gtids}
	tracker := NewTracker(start)
	tracker.AddFile(1, 77, binlog.Coordinates{})
	for _, number := range []int64{2, 3, 4, 9} {
		require.NoError(t,
			tracker.AddTransaction(&binlog.Transaction{At: at(100 * number), GTID: binlog.GTID{Number: number}}))
	}
	tracker.AddXA(at(300), at(900))

	require.JSONEq(t, `{"server": "first", "stamp": 77, "gtids": "0-0-2"}`, tracker.Origin(start.Position(at(300))))
	require.JSONEq(t, `{"server": "first", "stamp": 77, "gtids": "0-0-4", "prepared": {"file": 1, "offset": 300}}`,
		tracker.Origin(start.Position(at(900))))
	require.JSONEq(t, `{"server": "first", "stamp": 77, "gtids": "0-0-9"}`, tracker.Origin(start.Position(at(1000))))
	require.Equal(t, "0-0-1", start.GTIDs.String())
}

func TestGapsThatOpenDuringAStream(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.Set("gtid_mode", "ON")
	fake.Answer("@@global.gtid_", []string{someUUID + ":1-5"})
	fake.LogStatement("FLUSH PRIVILEGES")
	from := present(t, fake)
	start, err := locate(t, fake, from)
	require.NoError(t, err)
	tracker := NewTracker(start)
	_, conn := fake.Open()
	require.NoError(t, tracker.CheckNoGap(t.Context(), conn, from.Position))

	fake.Answer("gtid_purged", []string{someUUID + ":1-6"})
	require.ErrorContains(t, tracker.CheckNoGap(t.Context(), conn, from.Position), "never had")
	fake.ResetLog(2)
	require.ErrorContains(t, tracker.CheckNoGap(t.Context(), conn, from.Position), "is not the one")
}
