package tablesync

import (
	"context"

	"golang.org/x/sync/semaphore"

	"serac/replication/internal/subscription"
	"serac/replication/tablesync/internal/reading"
)

// localJobs is how many jobs of a lane may work on their rows at a time.
const localJobs = 2

// Resources are what all jobs of a subscription share.
type Resources struct {
	storage *subscription.Storage
	// subscription is its ID.
	subscription, name string
	limits             *reading.Limits
	// local bounds the work that takes Serac's own processor and memory.
	local lanes
	// snapshots keeps few of those open, and so each of them short. taking lets one be made, which may need a slot.
	snapshots lanes
	taking    *semaphore.Weighted
}

// NewResources goes by a subscription's options, which do not change while its worker runs.
func NewResources(storage *subscription.Storage, sub *subscription.Subscription) *Resources {
	return &Resources{
		storage:      storage,
		subscription: sub.ID,
		name:         sub.Name,
		limits:       reading.NewLimits(sub.Options.Connections(), sub.Options.CopyRate),
		local:        newLanes(localJobs),
		snapshots:    newLanes(1),
		taking:       semaphore.NewWeighted(1),
	}
}

// lanes bound some work on small tables and on large ones apart, so that a small table never waits for a large one.
type lanes struct{ small, large *semaphore.Weighted }

func newLanes(width int64) lanes {
	return lanes{semaphore.NewWeighted(width), semaphore.NewWeighted(width)}
}

// run waits for room in the lane of a table with so many rows.
func (l lanes) run(ctx context.Context, rows int64, work func() error) error {
	if rows <= reading.SmallTableRows {
		return holding(ctx, l.small, work)
	}
	return holding(ctx, l.large, work)
}

func holding(ctx context.Context, limit *semaphore.Weighted, work func() error) error {
	if err := limit.Acquire(ctx, 1); err != nil {
		return err
	}
	defer limit.Release(1)
	return work()
}
