package replication

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"serac/internal/cluster"
	"serac/replication/internal/subscription"
	"serac/replication/internal/worker"
)

// launcher starts and stops this server's workers.
type launcher struct {
	config  worker.Config
	records subscription.Records
	// member is nil unless the catalog is shared.
	member *cluster.Member
	locks  *commandLocks
	// statuses has a *status for each subscription's id.
	statuses sync.Map

	mu sync.Mutex
	// workers are by the name of their subscription.
	workers map[string]*worker.Worker
}

// worker returns nil unless a subscription runs on this server.
func (l *launcher) worker(name string) *worker.Worker {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.workers[name]
}

// status is what this server knows of a subscription beyond the catalog.
type status struct {
	worker.Status
	backlog backlogCache
}

func (l *launcher) status(id string) *status {
	found, _ := l.statuses.LoadOrStore(id, &status{})
	return found.(*status)
}

// health is that of a subscription's worker, on whichever server it is.
func (l *launcher) health(id, name string) worker.Health {
	if w := l.worker(name); w != nil {
		return w.Health()
	}
	return worker.ReadNote(l.member.Status(leaseOf(id))).Health
}

// resume starts a subscription's worker if it is enabled, and no other server has it or its heaps.
func (l *launcher) resume(ctx context.Context, sub *subscription.Subscription) {
	if !sub.Enabled || l.worker(sub.Name) != nil {
		return
	}
	lease, taken, err := l.claimLease(context.WithoutCancel(ctx), sub.ID)
	if err != nil {
		slog.Warn("could not claim a subscription, and will retry", "subscription", sub.Name, "error", err)
	}
	if !taken {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	w := worker.Start(l.config, sub, lease, &l.status(sub.ID).Status, func(ended *worker.Worker) {
		// Any server may claim the subscription now, this one too.
		if lease != nil {
			l.forget(ended)
		}
	})
	l.workers[sub.Name] = w
}

// halt stops a subscription's worker, on whichever server it is. Until the lease is given up, only transactions
// under the new context can change the subscription.
func (l *launcher) halt(ctx context.Context, sub *subscription.Subscription) (context.Context, *cluster.Lease, error) {
	lease, err := l.member.Seize(ctx, leaseOf(sub.ID))
	if err != nil {
		return nil, nil, err
	}
	if w := l.worker(sub.Name); w != nil {
		w.Stop()
		l.forget(w)
	}
	return lease.Fence(ctx), lease, nil
}

func (l *launcher) forget(w *worker.Worker) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.workers[w.Name] == w {
		delete(l.workers, w.Name)
	}
}

func (l *launcher) stopAll() {
	l.mu.Lock()
	workers := slices.Collect(maps.Values(l.workers))
	l.mu.Unlock()
	for _, w := range workers {
		w.Cancel()
	}
	for _, w := range workers {
		w.Stop()
	}
}
