package mysql

import (
	"context"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
)

// checkLog finds the gaps that the server passes over while a dump runs.
func (l *link) checkLog(ctx context.Context, conn *connection, streamed source.Position) error {
	if streamed == source.Present {
		return nil
	}
	_, place := placeOf(streamed)
	if err := l.checkReset(ctx, conn, place); err != nil {
		return err
	}
	return l.checkPurged(ctx, conn, place)
}

// checkReset is for a dump whose file was replaced by a shorter one of that name. It waits at its old place, and goes on in the next file.
func (l *link) checkReset(ctx context.Context, conn *connection, streamed binlog.Place) error {
	head, err := conn.head(ctx)
	if err == nil && head.Before(streamed) {
		return errReplacedLog()
	}
	left := l.ledger.takeLeft()
	if err != nil || len(left) == 0 {
		return err
	}
	sizes, err := conn.logSizes(ctx)
	for _, end := range left {
		if size, kept := sizes[end.File]; err == nil && kept && size < end.Offset {
			return errReplacedLog()
		}
	}
	return err
}

// checkPurged finds the GTIDs that MySQL was given without their transactions, as by a dump that is restored with the log off.
func (l *link) checkPurged(ctx context.Context, conn *connection, streamed binlog.Place) error {
	if l.course.gtids == nil || l.state.mariaDB {
		return nil
	}
	purged, err := l.state.readGTIDs(ctx, conn, "gtid_purged")
	if err != nil || !l.ledger.lacks(purged) {
		return err
	}
	// Files may be purged that the server has sent, and the stream has yet to read.
	if sizes, err := conn.logSizes(ctx); err != nil || sizes[streamed.File] == 0 {
		return err
	}
	gap := errGap("the publisher has transactions that its binary log never had")
	gap.Lasting, gap.Report.Detail = true, "They were added to gtid_purged. A dump's restore does that, and logs none of its rows, unless it was made with --set-gtid-purged=OFF."
	gap.Report.Hint = "Wait for the restore to end. " + source.CopyAgain
	return gap
}
