// Package claim decides which tables a subscription may take on, makes those that are missing, and keeps everybody
// else from changing them.
package claim

import (
	"context"
	"sync"

	"serac/iceberg"
	"serac/internal/cluster"
	"serac/internal/pgerror"
	"serac/replication/internal/subscription"
)

// Registry knows which subscription feeds each table. It is safe for concurrent use.
type Registry struct {
	storage *subscription.Storage
	// member is nil unless the catalog is shared.
	member *cluster.Member
	// mu is held while tables are claimed, or changed by others.
	mu sync.Mutex
}

// NewRegistry returns the registry of a server. The member is nil unless the catalog is shared.
func NewRegistry(storage *subscription.Storage, member *cluster.Member) *Registry {
	return &Registry{storage: storage, member: member}
}

// lock waits until no server is claiming tables, or changing them for a user.
func (r *Registry) lock(ctx context.Context) (locked context.Context, unlock func(), err error) {
	r.mu.Lock()
	lease, err := r.member.Await(ctx, "targets")
	if err != nil {
		r.mu.Unlock()
		return nil, nil, err
	}
	return lease.Fence(ctx), func() {
		lease.Delete()
		r.mu.Unlock()
	}, nil
}

// FeedOf returns nil if no subscription has a table. A change log has the feed of its replica, even before it exists.
func (r *Registry) FeedOf(ctx context.Context, name iceberg.Name) (feed *subscription.Feed, isLog bool, err error) {
	records := r.storage.Records
	replica, mayBeLog := name.Logged()
	feed, err = records.FeedOf(ctx, name)
	if feed != nil || err != nil || !mayBeLog {
		return feed, false, err
	}
	feed, err = records.FeedOf(ctx, replica)
	if feed == nil || err != nil {
		return nil, false, err
	}
	sub, err := records.Load(ctx, feed.Subscription)
	if sub == nil || !sub.Options.ChangeLog {
		return nil, false, err
	}
	return feed, true, nil
}

// CheckWritable refuses a change to a table that a subscription feeds.
func (r *Registry) CheckWritable(ctx context.Context, name iceberg.Name) error {
	feed, isLog, err := r.FeedOf(ctx, name)
	if err != nil || feed == nil {
		return err
	}
	if isLog {
		return pgerror.New(pgerror.ObjectInUse, "cannot change table %q, which is a change log of subscription %q",
			name, feed.Subscription).
			WithHint("Set change_log_retention to drop its old days, or change_log = false to let it go.")
	}
	return pgerror.New(pgerror.ObjectInUse, "cannot change table %q, which subscription %q feeds",
		name, feed.Subscription).
		WithHint("Make the change on the publisher, or drop the subscription first.")
}

// NameOf returns "" if no subscription has the id.
func (r *Registry) NameOf(ctx context.Context, id string) (string, error) {
	return r.storage.Records.NameOf(ctx, id)
}

// Guard runs a change to some names in the catalog, provided that no subscription has or takes them meanwhile.
func (r *Registry) Guard(ctx context.Context, names []iceberg.Name, change func() error) error {
	ctx, unlock, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for _, name := range names {
		if err := r.CheckWritable(ctx, name); err != nil {
			return err
		}
	}
	return change()
}
