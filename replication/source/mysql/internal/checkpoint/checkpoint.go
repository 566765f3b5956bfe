// Package checkpoint says where a subscription is in the binary log, and proves that it can go on from there.
//
// The server keeps nothing for a subscription, so a source.Checkpoint has all that is needed. Its position is an
// epoch and the coordinates in one server's log. Coordinates start anew on another server, so the epoch counts such
// changes, and keeps positions rising. Its origin identifies that log, and has the GTIDs that lead to the same point
// on any other server with the same data.
package checkpoint

import (
	"context"
	"encoding/json"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/publisher"
)

// origin is stored as JSON in source.Checkpoint.Origin.
type origin struct {
	Server string `json:"server"`
	// FileCreated is when the position's file was begun, or 0.
	FileCreated uint32 `json:"stamp"`
	// GTIDs are those that the position includes, or nil if the server has none.
	GTIDs *string `json:"gtids,omitempty"`
	// Prepared is where the oldest XA transaction starts that has not ended.
	Prepared *binlog.Coordinates `json:"prepared,omitempty"`
}

func (o origin) String() string {
	text, _ := json.Marshal(o) // it has only numbers and strings
	return string(text)
}

// Present returns a checkpoint at the end of the log, whose position is not before the earlier one.
//
// It reads the GTIDs before the coordinates. A transaction that commits in between is then missing from the set, so
// the stream gets it, and adds it. In the other order it would be after the position, and never be sent.
func Present(
	ctx context.Context, server *publisher.Server, conn *client.Conn, earlier source.Position,
) (source.Checkpoint, error) {
	now := origin{Server: server.ID}
	if server.HasGTIDs() {
		executed, err := server.ExecutedGTIDs(ctx, conn)
		if err != nil {
			return source.Checkpoint{}, err
		}
		now.GTIDs = new(executed.String())
	}
	end, err := publisher.LogEnd(ctx, conn)
	if err != nil {
		return source.Checkpoint{}, err
	}
	now.FileCreated, err = dump.FileCreated(ctx, server, end)
	epoch, earlierAt := SplitPosition(earlier)
	if end.Before(earlierAt) {
		epoch++
	}
	return source.Checkpoint{Origin: now.String(), Position: joinPosition(epoch, end)}, err
}
