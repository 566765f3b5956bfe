package replication

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

const (
	// finishPeriod is how often Serac looks for commands that a crash or a full disk has left half done.
	finishPeriod = 15 * time.Second
	// finishTimeout bounds one attempt to drop a slot, and after giveUpAfter no more are made.
	finishTimeout = time.Minute
	giveUpAfter   = 7 * 24 * time.Hour
)

// keepFinishing undoes each CREATE SUBSCRIPTION that was cut short, and completes each DROP, until ctx ends.
func (c *Commands) keepFinishing(ctx context.Context) {
	for {
		if err := c.finishAll(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("could not finish an interrupted command on a subscription, and will retry", "error", err)
		}
		if !task.Sleep(ctx, finishPeriod) {
			return
		}
	}
}

func (c *Commands) finishAll(ctx context.Context) error {
	slots, err := c.storage.Records.SlotsToDrop(ctx)
	for _, slot := range slots {
		err = errors.Join(err, c.lockAndFinish(ctx, slot.Settings.Name))
	}
	return err
}

// lockAndFinish waits for the command on the name, in case that is only slow.
func (c *Commands) lockAndFinish(ctx context.Context, name string) error {
	ctx, sub, unlock, err := c.locks.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	return c.finishInterrupted(ctx, name, sub, func(_ pgerror.Severity, report *pgerror.Error) {
		slog.Info(report.Message, "subscription", name, "cause", "an interrupted command")
	})
}

// finishInterrupted drops the slot of an interrupted CREATE of a name, or completes an interrupted DROP. It is given
// the subscription that has the name, or nil. Its caller has locked the name.
func (c *Commands) finishInterrupted(
	ctx context.Context, name string, sub *subscription.Subscription, notify pgerror.Notify,
) error {
	ctx, cancel := context.WithTimeout(ctx, finishTimeout)
	defer cancel()
	slots, err := c.storage.Records.SlotsToDrop(ctx)
	for _, slot := range slots {
		switch {
		case slot.Settings.Name != name:
		case time.Since(slot.Noted) > giveUpAfter:
			slog.Error("giving up on a slot; drop it on the publisher", "subscription", name, "slot",
				slot.Settings.Options.Slot)
			err = errors.Join(err, c.storage.Records.ForgetSlotToDrop(ctx, slot.ID))
		case sub != nil && sub.ID == slot.ID:
			err = errors.Join(err, c.drop(ctx, sub, notify))
		default:
			err = errors.Join(err, c.dropUnusedSlot(ctx, slot, notify))
		}
	}
	return err
}

// dropUnusedSlot drops the slot of a subscription that was never saved, provided that it still is the one that was made
// for it.
func (c *Commands) dropUnusedSlot(ctx context.Context, slot subscription.SlotToDrop, notify pgerror.Notify) error {
	from, err := c.sources.open(ctx, slot.Settings)
	if err != nil {
		return err
	}
	link, err := from.Connect(ctx, slot.Checkpoint)
	if err == nil {
		link.Close()
		err = source.Drop(ctx, from, slot.Checkpoint.Origin, notify)
	}
	// A gap means that the slot is gone, or that somebody has used it or made it anew.
	if _, isGap := errors.AsType[*source.Gap](err); err != nil && !isGap {
		return err
	}
	return c.storage.Records.ForgetSlotToDrop(ctx, slot.ID)
}
