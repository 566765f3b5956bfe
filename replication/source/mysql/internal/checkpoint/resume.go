package checkpoint

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/publisher"
)

// ResumePoint is where a checkpoint is in the log of the server that answers now.
type ResumePoint struct {
	Server     *publisher.Server
	Checkpoint source.Checkpoint
	// Epoch is that of all positions in this server's log.
	Epoch int64
	// At is zero if only the GTIDs lead to the point, and GTIDs is nil if only At does.
	At    binlog.Coordinates
	GTIDs mysql.GTIDSet
	// Prepared is the start of the oldest XA transaction that was prepared before the point and had not ended, or nil.
	Prepared *binlog.Coordinates
}

// Locate finds a checkpoint on a server, or fails with a source.Gap. The server itself would not notice all gaps:
// after a reset or a crash, it gives the same coordinates and GTIDs to other transactions.
func Locate(
	ctx context.Context, server *publisher.Server, conn *client.Conn, from source.Checkpoint,
) (_ *ResumePoint, err error) {
	const otherKind = "the subscription has followed another kind of publisher"
	var was origin
	if json.Unmarshal([]byte(from.Origin), &was) != nil {
		return nil, publisher.NewGap(otherKind)
	}
	epoch, at := SplitPosition(from.Position)
	r := &ResumePoint{Server: server, Checkpoint: from, Epoch: epoch}
	if was.GTIDs != nil && server.HasGTIDs() {
		if r.GTIDs, err = server.ParseGTIDs(*was.GTIDs); err != nil {
			return nil, publisher.NewGap(otherKind)
		}
	}
	if was.Server != server.ID {
		r.Epoch++
		return r, r.checkSuccessor(ctx, conn)
	}

	sizes, err := publisher.LogSizes(ctx, conn)
	if err != nil {
		return nil, err
	}
	size, kept := sizes[at.File]
	created := was.FileCreated
	if kept && size >= at.Offset && was.FileCreated != 0 {
		if created, err = dump.FileCreated(ctx, server, at); err != nil {
			return nil, err
		}
	}
	switch {
	case server.Log.End.Before(at), kept && size < at.Offset, created != was.FileCreated:
		return nil, errReplacedLog()
	case kept:
		r.At = at
	case r.GTIDs == nil:
		return nil, publisher.NewGap("the publisher has purged binary log file %d, which the subscription needs",
			at.File)
	}
	// If the start of a prepared transaction has been purged, its commit has all tables compared.
	if was.Prepared != nil && kept && sizes[was.Prepared.File] > 0 {
		r.Prepared = was.Prepared
	}
	return r, nil
}

// checkSuccessor makes sure that another server than the checkpoint's has all of the checkpoint's transactions.
func (r *ResumePoint) checkSuccessor(ctx context.Context, conn *client.Conn) error {
	if r.GTIDs == nil {
		gap := publisher.NewGap("the publisher is another server than the one that the subscription has followed")
		gap.Report.Detail = "Only GTIDs lead from one to another."
		return gap
	}
	executed, err := r.Server.ExecutedGTIDs(ctx, conn)
	if err != nil || executed.Contain(r.GTIDs) {
		return err
	}
	gap := publisher.NewGap("the publisher is another server, and lacks transactions that the subscription has")
	gap.Report.Detail = "If it is a replica that is catching up, replication goes on by itself."
	return laggingSuccessor{gap}
}

// laggingSuccessor is a gap that may close by itself. It is a source.Refusal too, so that it is retried.
type laggingSuccessor struct{ *source.Gap }

func (l laggingSuccessor) Unwrap() error {
	return errors.Join(l.Gap, &source.Refusal{Report: l.Report})
}

// Position returns that of some coordinates in this server's log.
func (r *ResumePoint) Position(at binlog.Coordinates) source.Position {
	return joinPosition(r.Epoch, at)
}

// Includes reports whether the checkpoint already has a transaction that comes later in this log. That happens after a
// failover, since the new server may have logged the transactions in another order. It is false on MariaDB, whose log
// is always read by GTID, so that the server leaves such transactions out.
func (r *ResumePoint) Includes(gtid binlog.GTID) bool {
	if r.GTIDs == nil || gtid.Number == 0 || r.Server.MariaDB {
		return false
	}
	one, err := r.Server.ParseGTIDs(gtid.Range(1))
	return err == nil && r.GTIDs.Contain(one)
}

// IsOf reports whether a checkpoint was made on this server.
func IsOf(from source.Checkpoint, server *publisher.Server) bool {
	var was origin
	return json.Unmarshal([]byte(from.Origin), &was) == nil && was.Server == server.ID
}
