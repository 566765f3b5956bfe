package postgres

import (
	"context"
	"fmt"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// Start implements source.Source.
//
// Making a slot waits for the publisher's running transactions, which can take long. It is temporary
// during that wait, so that a cancel or a crash leaves nothing that would hold back WAL for ever.
func (p *Publisher) Start(
	ctx context.Context, notify pgerror.Notify, announce func(source.Checkpoint) error,
) (from source.Checkpoint, listing source.Listing, err error) {
	err = p.once(ctx, walsender, func(conn *connection) error {
		temporary, err := createTemporarySlot(ctx, conn, "NOEXPORT_SNAPSHOT")
		if err != nil {
			return err
		}
		history, _, err := identify(ctx, conn)
		if err != nil {
			return err
		}
		from = source.Checkpoint{Origin: history.String(), Position: temporary.position}
		if listing, err = p.describe(ctx, conn, false); err != nil {
			return err
		}
		if err := announce(from); err != nil {
			return err
		}
		return p.keep(ctx, conn, temporary)
	})
	if err == nil {
		notify(pgerror.Notice, pgerror.New(pgerror.SuccessfulCompletion, "created replication slot %q on publisher", p.config.Slot))
	}
	return from, listing, err
}

// keep turns a temporary slot into the subscription's. It ignores a cancel, which would leave in doubt whether that exists.
func (p *Publisher) keep(ctx context.Context, conn *connection, temporary temporarySlot) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
	defer cancel()
	_, err := conn.exec(ctx, fmt.Sprintf("SELECT pg_copy_logical_replication_slot(%s, %s, false)", quoteText(temporary.name), quoteText(p.config.Slot)))
	if err != nil {
		return explainSlotShortage(err)
	}
	if temporary.drop(ctx, conn); p.config.Failover {
		if err = p.alterSlot(ctx, conn); err != nil {
			temporarySlot{name: quoteName(p.config.Slot)}.drop(ctx, conn)
		}
	}
	return err
}
