package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/replication/source"
)

const (
	// dropTimeout bounds the wait for a slot's last user to let go of it.
	dropTimeout   = 30 * time.Second
	failoverMajor = 17
)

func errNoFailover(major int) *pgerror.Error {
	return pgerror.New(pgerror.ProtocolViolation, "the publisher runs Postgres %d, whose slots cannot fail over", major).
		WithHint("Leave out failover, or upgrade the publisher to Postgres %d or later.", failoverMajor)
}

func (p *Publisher) alterSlot(ctx context.Context, conn *connection) error {
	if conn.Major < failoverMajor {
		return errNoFailover(conn.Major)
	}
	// The walsender of a subscription that was just disabled may still have the slot.
	for deadline := time.Now().Add(dropTimeout); ; time.Sleep(visibilityPeriod) {
		_, err := conn.exec(ctx, fmt.Sprintf("ALTER_REPLICATION_SLOT %s (FAILOVER %t)", quoteName(p.config.Slot), p.config.Failover))
		if refusal, ok := errors.AsType[*source.Refusal](err); ok {
			return pgerror.New(pgerror.ProtocolViolation, "could not alter replication slot %q: %v", p.config.Slot, refusal)
		}
		if !hasCode(err, pgerror.ObjectInUse) || time.Now().After(deadline) {
			return err
		}
	}
}

// SetFailover implements source.SlotKeeper.
func (p *Publisher) SetFailover(ctx context.Context) error {
	return p.once(ctx, walsender, func(conn *connection) error { return p.alterSlot(ctx, conn) })
}

// Attach implements source.Source.
func (p *Publisher) Attach(ctx context.Context, _ source.Checkpoint, backlog bool) (from source.Checkpoint, err error) {
	err = p.once(ctx, walsender, func(conn *connection) error {
		slot, err := p.readSlot(ctx, conn)
		if err != nil {
			return err
		}
		if slot == nil || !slot.Usable || slot.Confirmed == "" {
			return &source.Refusal{Report: pgerror.New(pgerror.UndefinedObject, "the publisher has no replication slot %q that Serac can use", p.config.Slot).
				WithHint("Run SELECT pg_create_logical_replication_slot(%s, 'pgoutput') in the published database, without two-phase decoding.", quoteText(p.config.Slot))}
		}
		history, now, err := identify(ctx, conn)
		if err != nil {
			return err
		}
		from.Origin = history.String()
		if from.Position, err = parsePosition(slot.Confirmed); !backlog {
			from.Position = max(from.Position, now)
		}
		return err
	})
	return from, err
}

type temporarySlot struct {
	name, snapshot string
	position       source.Position
}

func createTemporarySlot(ctx context.Context, conn *connection, snapshotAction string) (temporarySlot, error) {
	slot := temporarySlot{name: "serac_" + strings.ToLower(rand.Text())}
	result, err := conn.exec(ctx, fmt.Sprintf("CREATE_REPLICATION_SLOT %s TEMPORARY LOGICAL pgoutput %s", slot.name, snapshotAction))
	if err != nil {
		return slot, explainSlotShortage(err)
	}
	if len(result) < 3 {
		return slot, errors.New("the publisher did not describe the new slot")
	}
	slot.snapshot = string(result[2])
	slot.position, err = parsePosition(string(result[1]))
	return slot, err
}

// drop frees the slot at once. If that fails, closing the connection does it a moment later.
func (s temporarySlot) drop(ctx context.Context, conn *connection) {
	_, _ = conn.exec(ctx, "DROP_REPLICATION_SLOT "+s.name)
}

func explainSlotShortage(err error) error {
	if refusal, ok := errors.AsType[*source.Refusal](err); ok && refusal.Report.Code == pgerror.ConfigurationLimitExceeded {
		refusal.Report.Hint = "A subscription needs one slot, and a second for a moment when it starts or copies. Raise max_replication_slots, or drop a slot that nobody needs."
	}
	return err
}

// Drop implements source.SlotKeeper.
func (p *Publisher) Drop(ctx context.Context, origin string, notify pgerror.Notify) error {
	conn, err := p.connect(ctx, walsender)
	if err != nil {
		return err
	}
	defer conn.close(ctx)
	history, _, err := identify(ctx, conn)
	if err != nil {
		return err
	}
	slot, err := p.readSlot(ctx, conn)
	if err != nil {
		return err
	}
	if origin != "" && !history.sameSystem(origin) {
		report := pgerror.New(pgerror.GeneralWarning, "replication slot %q was not dropped, since the connection now leads to another server", p.config.Slot).
			WithHint("If the old server still runs, drop the slot there.")
		if slot != nil {
			report.Detail = "This server has a slot of that name too, which may be another subscriber's."
			report.Hint += " Drop the one here if you know that nobody needs it, since it holds back WAL."
		}
		notify(pgerror.Warning, report)
		return nil
	}
	if slot != nil && !slot.Usable {
		return p.errForeignSlot()
	}
	waiting, cancel := context.WithTimeout(ctx, dropTimeout)
	defer cancel()
	_, err = conn.exec(waiting, "DROP_REPLICATION_SLOT "+quoteName(p.config.Slot)+" WAIT")
	switch {
	case err == nil:
		notify(pgerror.Notice, pgerror.New(pgerror.SuccessfulCompletion, "dropped replication slot %q on publisher", p.config.Slot))
	case hasCode(err, pgerror.UndefinedObject):
		notify(pgerror.Notice, pgerror.New(pgerror.SuccessfulCompletion, "replication slot %q no longer exists on the publisher", p.config.Slot))
		return nil
	case waiting.Err() != nil && ctx.Err() == nil:
		return pgerror.New(pgerror.ObjectInUse, "replication slot %q is in use by another connection", p.config.Slot)
	}
	return err
}
