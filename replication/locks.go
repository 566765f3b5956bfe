package replication

import (
	"cmp"
	"context"

	"serac/internal/cluster"
	"serac/internal/namelock"
	"serac/internal/pgerror"
	"serac/replication/internal/subscription"
)

// commandLocks lets one command at a time work on a subscription's name, across all servers. The order of all locks
// is in docs/architecture.md.
type commandLocks struct {
	records subscription.Records
	member  *cluster.Member
	// here has the names that are locked on this server.
	here namelock.Set[string]
}

func commandLease(name string) string { return "command " + name }

// lock waits for other commands on the name, and loads its subscription, which may be nil.
func (c *commandLocks) lock(
	ctx context.Context, name string,
) (_ context.Context, _ *subscription.Subscription, unlock func(), _ error) {
	unlockHere, err := c.here.Lock(ctx, name)
	if err != nil {
		return nil, nil, nil, err
	}
	lease, err := c.member.Await(ctx, commandLease(name))
	if err != nil {
		unlockHere()
		return nil, nil, nil, err
	}
	unlock = func() {
		lease.Delete()
		unlockHere()
	}
	sub, err := c.records.Load(ctx, name)
	if err != nil {
		unlock()
		return nil, nil, nil, err
	}
	return lease.Fence(ctx), sub, unlock, nil
}

// reserve takes a name that no subscription has. It does not wait, since its caller holds another.
func (c *commandLocks) reserve(ctx context.Context, name string) (release func(), _ error) {
	unlockHere, taken := c.here.TryLock(name)
	if !taken {
		return nil, errExists(name)
	}
	lease, taken, err := c.member.Claim(ctx, commandLease(name))
	release = func() {
		lease.Delete()
		unlockHere()
	}
	if err != nil || !taken {
		release()
		return nil, cmp.Or(err, errExists(name))
	}
	if other, err := c.records.Load(ctx, name); err != nil || other != nil {
		release()
		return nil, cmp.Or(err, errExists(name))
	}
	return release, nil
}

func errExists(name string) error {
	return pgerror.New(pgerror.DuplicateObject, "subscription %q already exists", name)
}
