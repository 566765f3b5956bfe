package replication

import (
	"context"
	"strings"

	"serac/internal/pgerror"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// dropOwnSlot also drops a slot that an upgrade of the source has carried to a new server.
func dropOwnSlot(ctx context.Context, sub *subscription.Subscription, from source.Source, notify pgerror.Notify) error {
	upgradable, ok := from.(source.Upgradable)
	if !ok || sub.Checkpoint.Origin == "" {
		return source.Drop(ctx, from, sub.Checkpoint.Origin, notify)
	}
	var tables []source.Table
	for _, t := range sub.Tables {
		if t.Source.Fingerprint != nil {
			tables = append(tables, t.Source)
		}
	}
	origin, err := upgradable.SlotOrigin(ctx, sub.Checkpoint, tables)
	if err != nil {
		return err
	}
	return source.Drop(ctx, from, origin, notify)
}

// vacateSlot prepares a new Start, and returns the source for that. If the connection now leads to a server where a
// stranger's slot has the name, it changes the subscription's slot_name.
func (c *Commands) vacateSlot(
	ctx context.Context, sub *subscription.Subscription, from source.Source, notify pgerror.Notify,
) (source.Source, error) {
	if err := dropOwnSlot(ctx, sub, from, notify); err != nil {
		return nil, err
	}
	upgradable, ok := from.(source.Upgradable)
	if !ok {
		return from, nil
	}
	taken, err := upgradable.HasSlot(ctx)
	if err != nil || !taken {
		return from, err
	}
	// No other subscription has this name, so a slot that has it is left from an attempt that was cut short.
	sub.Options.Slot = "serac_" + strings.ReplaceAll(sub.ID, "-", "")
	if from, err = c.sources.open(ctx, sub.Settings); err != nil {
		return nil, err
	}
	return from, source.Drop(ctx, from, "", ignoreNotices)
}
