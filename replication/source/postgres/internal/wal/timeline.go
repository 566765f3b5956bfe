package wal

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
)

// Timeline is one line of a cluster's WAL. A promotion or a recovery starts a new one.
type Timeline struct{ system, id string }

// Origin spells the timeline for a source.Checkpoint.
func (t Timeline) Origin() string { return t.system + "/" + t.id }

// SameSystem reports whether an origin is a timeline of the same cluster.
func (t Timeline) SameSystem(origin string) bool { return strings.HasPrefix(origin, t.system+"/") }

// Identify asks a walsender for the current timeline and the end of its WAL.
func Identify(ctx context.Context, conn *client.Conn) (Timeline, source.Position, error) {
	system, err := pglogrepl.IdentifySystem(ctx, conn.Raw)
	if err != nil {
		return Timeline{}, "", client.Classify(err)
	}
	return Timeline{system.SystemID, fmt.Sprint(system.Timeline)}, Position(system.XLogPos), nil
}

// Gap reports that the stream would leave out changes. Postgres itself would go on without a word.
func Gap(message, detail string) *source.Gap {
	report := pgerror.New(pgerror.ObjectNotInPrerequisiteState, "%s", message).
		WithDetail("%s", detail).
		WithHint(source.CopyAgain)
	return &source.Gap{Report: report}
}

// CheckContinuity makes sure that the publisher's WAL continues from the checkpoint, and returns its current timeline.
func CheckContinuity(ctx context.Context, conn *client.Conn, from source.Checkpoint) (Timeline, error) {
	now, end, err := Identify(ctx, conn)
	if err != nil {
		return now, err
	}
	if !now.SameSystem(from.Origin) {
		return now, Gap("the publisher is not the server that the subscription was made on", "")
	}
	if now.Origin() != from.Origin {
		end, err = now.readFork(ctx, conn, from.Origin)
		if err != nil {
			return now, err
		}
	}
	if end >= from.Position {
		return now, nil
	}
	if conn.Standby {
		return now, errors.New("the publisher is a standby that is behind the replica")
	}
	detail := fmt.Sprintf("The replica is at %s, and the publisher's WAL does not lead there. "+
		"It was restored, or a standby that was behind took over.", from.Position)
	lost := Gap("the publisher has lost changes that the replica holds", detail)
	lost.Lasting = true
	return now, lost
}

// readFork returns where the timeline's history left the origin's timeline, or "" if it never was on that.
func (t Timeline) readFork(ctx context.Context, conn *client.Conn, origin string) (source.Position, error) {
	if t.id == "1" {
		return "", nil
	}
	result, err := conn.Exec(ctx, "TIMELINE_HISTORY "+t.id)
	if err != nil {
		return "", err
	}
	if len(result) < 2 {
		return "", errors.New("the publisher sent no timeline history")
	}
	return t.findFork(string(result[1]), origin)
}

// findFork reads a history file, in which each line starts with an earlier timeline and the LSN of its end.
func (t Timeline) findFork(history, origin string) (source.Position, error) {
	for line := range strings.Lines(history) {
		fields := strings.Fields(line)
		if len(fields) >= 2 && (Timeline{t.system, fields[0]}).Origin() == origin {
			return Parse(fields[1])
		}
	}
	return "", nil
}
