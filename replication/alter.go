package replication

import (
	"context"
	"reflect"
	"slices"
	"time"

	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// Alter lets change edit a subscription, and restarts its worker if that makes a difference.
func (l *Launcher) Alter(ctx context.Context, name string, notify pgerror.Notify, change func(*Definition) error) error {
	definition, err := l.alter(ctx, name, notify, change)
	if err != nil || !definition.Enabled {
		return err
	}
	if !definition.Refresh || definition.CopyData {
		return l.awaitHandover(ctx, definition, notify)
	}
	// Without a copy, a change that is made before the worker has turned to a new publication would be missed.
	if err := l.Sync(ctx, name, notify); err != nil {
		notify(pgerror.Warning, pgerror.New(pgerror.GeneralWarning, "the subscription was refreshed, but may not be following its new tables yet").WithDetail("%v", err))
	}
	return nil
}

// awaitHandover returns once the old publications may be dropped at the source, or warns that they may not.
func (l *Launcher) awaitHandover(ctx context.Context, definition Definition, notify pgerror.Notify) error {
	const period = 50 * time.Millisecond
	for ; definition.NewPublications; time.Sleep(period) {
		sub, err := l.storage.Records.Load(ctx, definition.Name)
		health := &health{}
		if sub != nil {
			health = l.health(sub.ID, sub.Name)
		}
		switch {
		case sub != nil && !slices.ContainsFunc(sub.Followed, func(name string) bool { return !slices.Contains(sub.Publications, name) }):
			return nil
		case err != nil || sub == nil || !sub.Enabled || health.lasting != nil || health.passing != nil:
			notify(pgerror.Warning, pgerror.New(pgerror.GeneralWarning, "the subscription still follows its old publications").
				WithHint("Keep them on the publisher until serac.sync has returned."))
			return nil
		}
	}
	return nil
}

func (l *Launcher) alter(ctx context.Context, name string, notify pgerror.Notify, change func(*Definition) error) (definition Definition, err error) {
	ctx, sub, unlock, err := l.lock(ctx, name)
	if err != nil {
		return definition, err
	}
	defer unlock()
	if sub == nil {
		return definition, noSuchSubscription(name)
	}
	definition = Definition{Settings: sub.Settings, CopyData: true}
	if err := change(&definition); err != nil {
		return definition, err
	}
	definition.NewPublications = !slices.Equal(sub.Publications, definition.Publications)
	if definition.Name != name {
		release, err := l.reserve(ctx, definition.Name)
		if err != nil {
			return definition, err
		}
		defer release()
	}
	listing, err := l.askSource(ctx, sub, &definition)
	if err != nil {
		return definition, err
	}
	if err := l.admitChangeLogs(ctx, definition, sub); err != nil {
		return definition, err
	}
	tables := &tableChange{}
	if definition.Refresh {
		if tables, err = l.preview(ctx, definition, sub, listing); err != nil {
			return definition, err
		}
		tables.warn(listing, notify)
	}
	if len(tables.added)+len(tables.removed) == 0 && l.runsAlike(sub, definition) {
		return definition, l.storage.Records.SaveComment(ctx, sub.ID, definition.Comment)
	}
	if sub.Enabled && (definition.NewPublications || len(tables.removed) > 0) && !isCopying(sub) {
		_ = l.askOnce(ctx, sub, apply.SyncRequest{}, notify) // tables that leave get their last changes, unless a fault is the reason for this command
	}
	return definition, l.restart(ctx, sub, definition, listing)
}

// reserve takes a name that no subscription has. It does not wait, since its caller holds another.
func (l *Launcher) reserve(ctx context.Context, name string) (release func(), err error) {
	unlockHere, taken := l.commands.TryLock(name)
	if !taken {
		return nil, errExists(name)
	}
	lease, taken, err := l.member.Claim(ctx, commandLease(name))
	release = func() {
		lease.Delete()
		unlockHere()
	}
	var other *subscription.Subscription
	if taken {
		other, err = l.storage.Records.Load(ctx, name)
	}
	if other != nil || !taken && err == nil {
		err = errExists(name)
	}
	if err != nil {
		release()
	}
	return release, err
}

// runsAlike reports whether the worker can go on as it is. A restart would throw away a running copy.
func (l *Launcher) runsAlike(sub *subscription.Subscription, after Definition) bool {
	before := sub.Settings
	onlyComment := before.Comment != after.Comment
	before.Comment = after.Comment
	return reflect.DeepEqual(before, after.Settings) && (!after.Refresh || !before.Options.OverwriteNext && !before.Options.KeepNext && !before.Options.AwaitsRefresh) &&
		(onlyComment || l.health(sub.ID, sub.Name).lasting == nil)
}

// askSource does the parts of a command that need the source, and no others: they must work while it is gone.
func (l *Launcher) askSource(ctx context.Context, sub *subscription.Subscription, definition *Definition) (listing source.Listing, err error) {
	narrowed := !slices.Equal(sub.Options.IncludeTables, definition.Options.IncludeTables) || !slices.Equal(sub.Options.ExcludeTables, definition.Options.ExcludeTables)
	if definition.Connection == sub.Connection && !narrowed && definition.SkipText == nil && !definition.SetFailover && !definition.Refresh {
		return listing, nil
	}
	from, err := l.openSource(ctx, definition.Settings)
	switch {
	case err != nil:
		return listing, err
	case definition.SkipText != nil:
		definition.Skip, err = parseSkip(from, *definition.SkipText, sub.Checkpoint.Position)
	case definition.SetFailover:
		if keeper, hasSlots := from.(source.SlotKeeper); hasSlots {
			err = keeper.SetFailover(ctx)
		}
	case definition.Refresh:
		listing, err = from.Describe(ctx, false)
	}
	if err != nil {
		return listing, sourceError(ctx, err)
	}
	return listing, nil
}

func parseSkip(from source.Source, text string, committed source.Position) (source.Position, error) {
	skippable, canSkip := from.(source.Skippable)
	if !canSkip {
		return "", pgerror.Unsupported("SKIP for this kind of source")
	}
	skip, err := skippable.ParsePosition(text)
	if err == nil && skip < committed {
		return "", pgerror.New(pgerror.InvalidParameterValue, "cannot skip the transaction at %s, since the subscription is at %s", skip, committed)
	}
	return skip, err
}

// restart saves a definition while the worker is stopped, and so on top of that worker's last commit.
func (l *Launcher) restart(ctx context.Context, before *subscription.Subscription, definition Definition, listing source.Listing) (err error) {
	halted, lease, err := l.halt(ctx, before)
	if err != nil {
		return err
	}
	running := before
	defer func(ctx context.Context) {
		lease.Release()
		l.resume(ctx, running)
	}(ctx)
	ctx = halted
	sub, err := l.storage.Records.Load(ctx, before.Name)
	if err != nil {
		return err
	}
	sub.Settings = definition.Settings
	for i := 0; i < len(sub.Tables) && sub.Options.LocalOnly; i++ {
		sub.Tables[i].Source.Partial = true
	}
	if definition.Refresh {
		err = l.saveWithTables(ctx, definition, sub, listing)
	} else {
		err = l.storage.Records.Update(ctx, sub)
	}
	if err == nil {
		running = sub
	}
	return err
}
