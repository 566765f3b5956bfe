package dump

import (
	"context"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/mysqltest"
)

func never() bool { return false }

func ignore(*binlog.Event) error { return nil }

func open(t *testing.T, fake *mysqltest.Server) *Dump {
	server, _ := fake.Open()
	d, err := Open(t.Context(), server, fake.LogEnd(), nil)
	require.NoError(t, err)
	t.Cleanup(d.Close)
	return d
}

func TestScanVisitsOnlyItsStretchOfTheLog(t *testing.T) {
	fake := mysqltest.Start(t)
	server, _ := fake.Open()
	fake.LogStatement("DROP TABLE earlier")
	from := fake.LogEnd()
	fake.LogStatement("DROP TABLE wanted")
	to := fake.LogEnd()
	fake.LogStatement("DROP TABLE later")
	var dropped []string
	require.NoError(t, Scan(t.Context(), server, from, to, func(r *binlog.Reader, event *binlog.Event) error {
		require.Equal(t, from, r.Transaction.At)
		dropped = append(dropped, event.Edits[0].Table.Table)
		return nil
	}))
	require.Equal(t, []string{"wanted"}, dropped)
}

func TestAPurgedFileIsAGap(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.ResetLog(77)
	server, _ := fake.Open()
	created, err := FileCreated(t.Context(), server, fake.LogEnd())
	require.NoError(t, err)
	require.EqualValues(t, 77, created)

	var gap *source.Gap
	_, err = FileCreated(t.Context(), server, binlog.Coordinates{File: 0, Offset: binlog.FirstOffset})
	require.ErrorAs(t, err, &gap)
}

func TestADamagedEventIsReportedWithItsCoordinates(t *testing.T) {
	fake := mysqltest.Start(t)
	d := open(t, fake)
	fake.LogEvent(replication.ROTATE_EVENT, nil)
	var report *pgerror.Error
	require.ErrorAs(t, d.Read(t.Context(), never, ignore), &report)
	require.Equal(t, pgerror.DataCorrupted, report.Code)
	require.Contains(t, report.Message, "near offset 23 of file 1")
}

func TestAPanicOfSeracsOwnIsNotBlamedOnThePublisher(t *testing.T) {
	d := open(t, mysqltest.Start(t))
	var report *pgerror.Error
	require.ErrorAs(t, d.Read(t.Context(), func() bool { panic("a bug") }, nil), &report)
	require.Equal(t, pgerror.InternalError, report.Code)
	require.Error(t, d.conn.Send([]byte{4: mysql.COM_PING}), "the connection may be in the middle of an answer")
}

func TestReadEndsWithItsContext(t *testing.T) {
	d := open(t, mysqltest.Start(t))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, d.Read(ctx, never, ignore), context.Canceled)
}
