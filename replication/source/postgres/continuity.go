package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// history is a line of WAL: a subscription's origin.
type history struct{ system, timeline string }

func (h history) String() string { return h.system + "/" + h.timeline }

func (h history) sameSystem(origin string) bool { return strings.HasPrefix(origin, h.system+"/") }

// identify returns the publisher's history and the end of its WAL.
func identify(ctx context.Context, conn *connection) (history, source.Position, error) {
	system, err := pglogrepl.IdentifySystem(ctx, conn.PgConn)
	if err != nil {
		return history{}, "", publisherError(err)
	}
	return history{system.SystemID, fmt.Sprint(system.Timeline)}, positionOf(system.XLogPos), nil
}

// gap reports that the stream would leave out changes. Postgres itself would go on without a word.
func gap(message, detail string) *source.Gap {
	return &source.Gap{Report: pgerror.New(pgerror.ObjectNotInPrerequisiteState, "%s", message).WithDetail("%s", detail).WithHint(source.CopyAgain)}
}

// checkHistory makes sure that the publisher's WAL continues from the checkpoint.
func checkHistory(ctx context.Context, conn *connection, from source.Checkpoint) (history, error) {
	now, end, err := identify(ctx, conn)
	switch {
	case err != nil:
		return now, err
	case !now.sameSystem(from.Origin):
		return now, gap("the publisher is not the server that the subscription was made on", "")
	case now.String() != from.Origin:
		if end, err = timelineEnd(ctx, conn, now, from.Origin); err != nil {
			return now, err
		}
	}
	if end < from.Position && conn.Standby {
		return now, errors.New("the publisher is a standby that is behind the replica")
	}
	if end < from.Position {
		lost := gap("the publisher has lost changes that the replica holds",
			fmt.Sprintf("The replica is at %s, and the publisher's WAL does not lead there. It was restored, or a standby that was behind took over.", from.Position))
		lost.Lasting = true
		return now, lost
	}
	return now, nil
}

// timelineEnd returns where the current history forked from the origin's timeline, or "" if it never did.
func timelineEnd(ctx context.Context, conn *connection, now history, origin string) (source.Position, error) {
	if now.timeline == "1" {
		return "", nil
	}
	result, err := conn.exec(ctx, "TIMELINE_HISTORY "+now.timeline)
	if err != nil {
		return "", err
	}
	if len(result) < 2 {
		return "", errors.New("the publisher sent no timeline history")
	}
	for line := range strings.Lines(string(result[1])) {
		if fields := strings.Fields(line); len(fields) >= 2 && (history{now.system, fields[0]}).String() == origin {
			return parsePosition(fields[1])
		}
	}
	return "", nil
}

type slotState struct {
	Confirmed string
	Lost      bool
	Active    bool
	// Usable is set for a slot that pgoutput reads in this database, without two-phase messages.
	Usable bool
}

// readSlot returns nil if the slot does not exist.
func (p *Publisher) readSlot(ctx context.Context, conn *connection) (slot *slotState, err error) {
	err = conn.query(ctx, &slot, `SELECT json_build_object('confirmed', confirmed_flush_lsn, 'active', active,
		'usable', plugin = 'pgoutput' AND database = current_database() AND NOT two_phase,
		'lost', wal_status = 'lost' OR to_jsonb(s)->>'conflicting' = 'true' OR to_jsonb(s)->>'invalidation_reason' IS NOT NULL)
		FROM pg_replication_slots s WHERE slot_name = `+quoteText(p.config.Slot))
	return slot, err
}

func (p *Publisher) errForeignSlot() *pgerror.Error {
	return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "replication slot %q is not a pgoutput slot of this database, or has two-phase decoding", p.config.Slot).
		WithHint("Check the database in the connection string, and slot_name.")
}

// awaitSlot is checkSlot, once the walsender of the last link has had a moment to let go.
func (p *Publisher) awaitSlot(ctx context.Context, conn *connection, from source.Position) error {
	for deadline := time.Now().Add(closeTimeout); time.Now().Before(deadline); time.Sleep(visibilityPeriod) {
		if slot, err := p.readSlot(ctx, conn); err != nil || slot == nil || !slot.Active {
			break
		}
	}
	return p.checkSlot(ctx, conn, from)
}

// checkSlot makes sure that the slot still has everything after the position.
func (p *Publisher) checkSlot(ctx context.Context, conn *connection, from source.Position) error {
	slot, err := p.readSlot(ctx, conn)
	switch {
	case err != nil:
		return err
	// This comes before any review, to which the tables would seem dropped in another database.
	case slot != nil && !slot.Usable:
		return &source.Refusal{Report: p.errForeignSlot()}
	case slot == nil || slot.Confirmed == "":
		return gap(fmt.Sprintf("replication slot %q no longer exists on the publisher", p.config.Slot), "")
	case slot.Lost:
		return gap(fmt.Sprintf("the publisher has invalidated replication slot %q", p.config.Slot),
			"This usually means that it held more WAL than max_slot_wal_keep_size allows.")
	}
	confirmed, err := parsePosition(slot.Confirmed)
	if err == nil && confirmed > from {
		return gap(fmt.Sprintf("replication slot %q is ahead of the replica", p.config.Slot),
			fmt.Sprintf("The slot is at %s and the replica at %s. The slot was made anew or moved by another client, or catalog.db is from a backup.", confirmed, from))
	}
	return err
}
