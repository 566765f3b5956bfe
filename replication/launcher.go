// Package replication keeps Iceberg tables equal to the tables of a source, by subscription.
package replication

import (
	"context"
	"database/sql"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"serac/iceberg/catalog"
	"serac/internal/task"

	"serac/internal/catalogdb"
	"serac/internal/cluster"
	"serac/internal/namelock"
	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/staging"
)

// Launcher runs a worker for each enabled subscription, and carries out the commands on them. It is safe
// for concurrent use.
type Launcher struct {
	storage apply.Storage
	// newSource checks a connection string, and does not connect.
	newSource func(source.Config) (source.Source, error)
	// member is nil unless the catalog is shared.
	member *cluster.Member
	// background runs until stopBackground.
	background     task.Background
	stopBackground context.CancelFunc
	// commands has the subscriptions that one is working on.
	commands namelock.Set[string]
	// targets is held while tables are claimed, or changed by others.
	targets sync.Mutex

	// statuses has a *status for each subscription's id.
	statuses sync.Map

	mu      sync.Mutex
	workers map[string]*worker
}

// NewLauncher runs nothing until Start.
func NewLauncher(db *sql.DB, key *catalogdb.Key, catalog *catalog.Catalog, store *staging.Store, member *cluster.Member) *Launcher {
	return &Launcher{
		storage: apply.Storage{Catalog: catalog, Staging: store, Records: subscription.Store{DB: db, Key: key}},
		member:  member, newSource: newSource, stopBackground: func() {}, workers: map[string]*worker{},
	}
}

// Start runs the subscriptions in the catalog. It must come before any other call.
func (l *Launcher) Start(ctx context.Context, host Host) error {
	l.storage.Host = host
	// A wrong secret key should fail the start, not each worker.
	all, err := l.storage.Records.All(ctx)
	if err != nil {
		return err
	}
	ctx, l.stopBackground = context.WithCancel(context.WithoutCancel(ctx))
	if l.member != nil {
		l.startSharing(ctx)
	} else {
		for _, sub := range all {
			l.resume(ctx, sub)
		}
	}
	l.background.Supervise(ctx, l.keepFinishing)
	return nil
}

// Close stops all workers. No command may be running.
func (l *Launcher) Close() {
	l.stopBackground()
	l.background.Wait()
	l.mu.Lock()
	workers := slices.Collect(maps.Values(l.workers))
	l.mu.Unlock()
	for _, w := range workers {
		w.cancel()
	}
	for _, w := range workers {
		<-w.done
	}
}

func (l *Launcher) worker(name string) *worker {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.workers[name]
}

// resume starts a subscription's worker if it is enabled, and no other server has it or its heaps.
func (l *Launcher) resume(ctx context.Context, sub *subscription.Subscription) {
	if !sub.Enabled || l.worker(sub.Name) != nil {
		return
	}
	lease, taken, err := l.claimLease(context.WithoutCancel(ctx), sub.ID)
	if err != nil {
		slog.Warn("could not claim a subscription, and will retry", "subscription", sub.Name, "error", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if taken {
		l.workers[sub.Name] = startWorker(l, sub, lease)
	}
}

// halt stops a subscription's worker, on whichever server it is. Until the lease is given up, only transactions
// under the new context can change the subscription.
func (l *Launcher) halt(ctx context.Context, sub *subscription.Subscription) (context.Context, *cluster.Lease, error) {
	lease, err := l.member.Seize(ctx, leaseOf(sub.ID))
	if err != nil {
		return nil, nil, err
	}
	if w := l.worker(sub.Name); w != nil {
		w.cancel()
		<-w.done
		l.forget(w)
	}
	return lease.Fence(ctx), lease, nil
}

func (l *Launcher) forget(w *worker) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.workers[w.name] == w {
		delete(l.workers, w.name)
	}
}

// lock waits for other commands on the name, and loads its subscription, which may be nil.
func (l *Launcher) lock(ctx context.Context, name string) (locked context.Context, sub *subscription.Subscription, unlock func(), err error) {
	unlockHere, err := l.commands.Lock(ctx, name)
	if err != nil {
		return nil, nil, nil, err
	}
	lease, err := l.member.Await(ctx, commandLease(name))
	unlock = func() {
		lease.Delete()
		unlockHere()
	}
	if err == nil {
		sub, err = l.storage.Records.Load(ctx, name)
	}
	if err != nil {
		unlock()
		return nil, nil, nil, err
	}
	return lease.Fence(ctx), sub, unlock, nil
}

func noSuchSubscription(name string) *pgerror.Error {
	return pgerror.New(pgerror.UndefinedObject, "subscription %q does not exist", name)
}
