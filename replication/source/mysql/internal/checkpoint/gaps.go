package checkpoint

import (
	"context"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
)

func errReplacedLog() error {
	gap := publisher.NewGap("the publisher's binary log is not the one that the subscription has followed")
	gap.Lasting = true
	gap.Report.Detail = "It was reset, was restored from a backup, or has lost its end in a crash."
	return gap
}

// CheckNoGap looks for the gaps that can open while a dump runs, and that the server does not report.
func (t *Tracker) CheckNoGap(ctx context.Context, conn *client.Conn, streamed source.Position) error {
	if streamed == source.Present {
		return nil
	}
	_, at := SplitPosition(streamed)
	if err := t.checkNotReset(ctx, conn, at); err != nil {
		return err
	}
	return t.checkNonePurged(ctx, conn, at)
}

// checkNotReset notices a reset of the log, which replaces the dump's file by a shorter one of the same name. The dump
// then waits at its old offset, misses what is written before that, and goes on in the next file without an error.
func (t *Tracker) checkNotReset(ctx context.Context, conn *client.Conn, streamed binlog.Coordinates) error {
	end, err := publisher.LogEnd(ctx, conn)
	if err != nil {
		return err
	}
	if end.Before(streamed) {
		return errReplacedLog()
	}
	fileEnds := t.takeFileEnds()
	if len(fileEnds) == 0 {
		return nil
	}
	sizes, err := publisher.LogSizes(ctx, conn)
	if err != nil {
		return err
	}
	for _, end := range fileEnds {
		if size, kept := sizes[end.File]; kept && size < end.Offset {
			return errReplacedLog()
		}
	}
	return nil
}

// checkNonePurged notices GTIDs that MySQL was given without their transactions, as when the output of mysqldump is
// restored with the log off.
func (t *Tracker) checkNonePurged(ctx context.Context, conn *client.Conn, streamed binlog.Coordinates) error {
	if t.start.GTIDs == nil || t.start.Server.MariaDB {
		return nil
	}
	purged, err := t.start.Server.ReadGTIDs(ctx, conn, "gtid_purged")
	if err != nil || !t.lacks(purged) {
		return err
	}
	// It is no gap if the server has purged files that it has already sent, and that the stream has yet to read.
	sizes, err := publisher.LogSizes(ctx, conn)
	if err != nil || sizes[streamed.File] == 0 {
		return err
	}
	gap := publisher.NewGap("the publisher has transactions that its binary log never had")
	gap.Lasting = true
	gap.Report.Detail = "They were added to gtid_purged. A dump's restore does that, and logs none of its rows, " +
		"unless it was made with --set-gtid-purged=OFF."
	gap.Report.Hint = "Wait for the restore to end. " + source.CopyAgain
	return gap
}
