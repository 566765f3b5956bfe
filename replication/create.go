package replication

import (
	"context"
	"time"

	"github.com/google/uuid"

	"serac/internal/pgerror"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

type (
	// Settings are what commands say of a subscription.
	Settings = subscription.Settings
	// Options are those in WITH (…) that it keeps.
	Options = subscription.Options
)

// Definition is a CREATE SUBSCRIPTION, or the outcome of an ALTER. All but Settings apply to this command alone.
type Definition struct {
	Settings
	Connect, CreateSlot, CopyData bool
	// Overwrite and Keep admit a target that has rows.
	Overwrite, Keep bool
	// automatic is set if auto_refresh, and no user, takes on the tables.
	automatic bool
	// Refresh brings the list of tables up to date.
	Refresh bool
	// NewPublications is set by the launcher if the command changes their list.
	NewPublications bool
	// SetFailover passes Options.Failover on to the slot.
	SetFailover bool
	// SkipText is a new Settings.Skip, as the source's tools print it.
	SkipText *string
}

// Create makes the slot, the missing tables and the subscription, or none of them. The copy runs afterwards.
func (l *Launcher) Create(ctx context.Context, definition Definition, notify pgerror.Notify) error {
	ctx, existing, unlock, err := l.lock(ctx, definition.Name)
	if err != nil {
		return err
	}
	defer unlock()
	if existing != nil {
		return errExists(definition.Name)
	}
	l.undoCreate(ctx, definition.Name, notify)
	sub := &subscription.Subscription{ID: uuid.NewString(), Settings: definition.Settings}
	from, err := l.openSource(ctx, sub.Settings)
	if err != nil {
		return err
	}
	sub.Options.OverwriteNext = definition.Overwrite
	sub.Options.KeepNext = definition.Keep
	if definition.Connect {
		err = l.connectAndCreate(ctx, definition, sub, from, notify)
	} else if err = l.storage.Records.Update(ctx, sub); err == nil {
		notify(pgerror.Warning, pgerror.New(pgerror.GeneralWarning, "subscription was created, but is not connected").
			WithHint("To start it, make its replication slot, enable it, and refresh it."))
	}
	if err == nil {
		l.resume(ctx, sub)
	}
	return err
}

func (l *Launcher) connectAndCreate(ctx context.Context, definition Definition, sub *subscription.Subscription, from source.Source, notify pgerror.Notify) error {
	// Making the slot can take long, so whatever can be refused is refused before.
	listing, err := from.Describe(ctx, definition.CreateSlot)
	if err != nil {
		return sourceError(ctx, err)
	}
	tables, err := l.preview(ctx, definition, sub, listing)
	if err != nil {
		return err
	}
	tables.warn(listing, notify)
	if definition.CreateSlot {
		if listing, err = l.start(ctx, sub, from, notify); err != nil {
			l.undoCreate(ctx, sub.Name, notify)
			return err
		}
	}
	sub.Followed = listing.Publications
	for i := 0; i < len(listing.Tables) && !definition.CopyData; i++ {
		listing.Tables[i].Since = "" // it takes all that the slot has
	}
	if err = l.saveWithTables(ctx, definition, sub, listing); err == nil {
		l.createParents(ctx, sub, listing.Parents)
		return nil
	}
	// The commit may have succeeded all the same.
	if saved, _ := l.storage.Records.Load(context.WithoutCancel(ctx), sub.Name); saved != nil && saved.ID == sub.ID {
		return nil
	}
	l.undoCreate(ctx, sub.Name, notify)
	return err
}

func errExists(name string) error {
	return pgerror.New(pgerror.DuplicateObject, "subscription %q already exists", name)
}

// start makes the slot. If it fails, or the subscription is not saved afterwards, finish has to drop that again.
func (l *Launcher) start(ctx context.Context, sub *subscription.Subscription, from source.Source, notify pgerror.Notify) (source.Listing, error) {
	checkpoint, listing, err := from.Start(ctx, notify, func(at source.Checkpoint) error {
		slot := subscription.SlotToDrop{ID: sub.ID, Settings: sub.Settings, Checkpoint: at, Noted: time.Now()}
		return warehouseError(ctx, l.storage.Records.NoteSlotToDrop(ctx, slot))
	})
	if err != nil {
		return listing, sourceError(ctx, err)
	}
	sub.Checkpoint = checkpoint
	return listing, nil
}

// undoCreate drops the slot that a failed or interrupted CREATE of the name has made, if there is one.
func (l *Launcher) undoCreate(ctx context.Context, name string, notify pgerror.Notify) {
	if err := l.finish(context.WithoutCancel(ctx), name, nil, notify); err != nil {
		notify(pgerror.Warning, pgerror.New(pgerror.GeneralWarning, "could not drop the replication slot that was made for subscription %q: %v", name, err).
			WithHint("It holds back WAL on the publisher. Serac keeps trying to drop it."))
	}
}
