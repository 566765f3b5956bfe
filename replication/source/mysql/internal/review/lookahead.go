package review

import (
	"context"
	"errors"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/checkpoint"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/history"
)

// peekBytes of the log are read even if the catalog shows no change. Two statements may have undone each other, and if
// the last stream ended at one of them, that comes first here.
const peekBytes = 1 << 20

var errPeeked = errors.New("enough of the log has been read")

// lookahead reads the log ahead of the stream, and applies its statements to the histories. It does not read a whole
// backlog unless there is a change to explain. The stream ends at any statement that it has not reached.
type lookahead struct {
	start     *checkpoint.ResumePoint
	histories []*history.History
	dump      *dump.Dump
	// readsAll lifts the limit of peekBytes.
	readsAll  bool
	bytesRead int
	// reached is how far it has read, and lastChange is the last statement that has changed a table.
	reached, lastChange source.Position
}

func (l *lookahead) close() {
	if l.dump != nil {
		l.dump.Close()
		l.dump = nil
	}
}

// readTo goes on from where the last call ended.
func (l *lookahead) readTo(ctx context.Context, end binlog.Coordinates) (err error) {
	if l.dump == nil {
		if l.start.Checkpoint.Position >= l.start.Position(end) {
			return nil
		}
		if l.dump, err = l.open(ctx); err != nil {
			return err
		}
	}
	err = l.dump.Read(ctx, func() bool { return !l.dump.End.Before(end) }, l.visit)
	if errors.Is(err, errPeeked) {
		l.reached = l.start.Position(l.dump.Transaction.At)
		return nil
	}
	l.reached = l.start.Position(l.dump.End)
	return err
}

// open starts by coordinates where it can, which spares the server a search for the GTIDs. MariaDB's GTIDs may be out
// of order, so there only the server can tell which transactions the checkpoint lacks.
func (l *lookahead) open(ctx context.Context) (*dump.Dump, error) {
	if l.start.At == (binlog.Coordinates{}) || l.start.Server.MariaDB {
		return dump.Open(ctx, l.start.Server, binlog.Coordinates{}, l.start.GTIDs)
	}
	return dump.Open(ctx, l.start.Server, l.start.At, nil)
}

func (l *lookahead) visit(event *binlog.Event) error {
	transaction := &l.dump.Transaction
	if len(event.Edits) > 0 && !l.start.Includes(transaction.GTID) {
		at := l.start.Position(transaction.At)
		for _, h := range l.histories {
			for _, edit := range event.Edits {
				h.Apply(edit, at, transaction.Time, event.Strict)
			}
			if h.Latest().After == at {
				l.readsAll = true
				l.lastChange = at
			}
		}
	}
	l.bytesRead += len(event.Body)
	if l.bytesRead > peekBytes && !l.readsAll {
		return errPeeked
	}
	return nil
}
