// Package locks makes transactions take turns at the objects that they change. Every lock is exclusive, and
// goes to those who wait for it in the order in which they came.
//
// A transaction first comes to the head of its own server's queue. If servers share a catalog, it then claims a
// lease of the same name there.
package locks

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"serac/internal/cluster"
	"serac/internal/pgerror"
)

const (
	// pollPeriod is how often a waiting transaction looks for a deadlock, and asks for another server's lease.
	pollPeriod  = 50 * time.Millisecond
	leasePrefix = "lock on "
)

// NoWait is the Timeout of a Waiter that gives up at once.
const NoWait time.Duration = -1

// Waiter says who asks for a lock, and for how long.
type Waiter struct {
	// ProcessID is that of the session, or 0 for the server's own work.
	ProcessID uint32
	// Timeout is 0 for no limit.
	Timeout time.Duration
}

// Table has the locks of one server. It is safe for concurrent use.
type Table struct {
	member *cluster.Member

	mu sync.Mutex
	// queues has the requests for each object. Only the first can have been granted.
	queues map[string][]*request
}

// NewTable returns an empty table of locks. member is nil for a server that is not in a cluster.
func NewTable(member *cluster.Member) *Table {
	return &Table{member: member, queues: map[string][]*request{}}
}

// request is an owner's entry in the queue for an object.
type request struct {
	owner     *Owner
	object    string
	processID uint32
	// first is closed when it comes to the head of the queue.
	first   chan struct{}
	granted bool
	lease   *cluster.Lease
}

// Owner has the locks of one transaction. It is not safe for concurrent use.
type Owner struct {
	table *Table
	held  map[string]*request
	// status is guarded by the table's mutex.
	status status
}

// NewOwner returns an owner that holds no lock yet.
func (t *Table) NewOwner() *Owner {
	return &Owner{table: t, held: map[string]*request{}, status: status{Transaction: rand.Text()}}
}

// Holds reports whether the owner has an object's lock.
func (o *Owner) Holds(object string) bool { return o.held[object] != nil }

// Acquire waits for a lock that the owner does not hold. The object is named as messages should show it. It fails
// with 55P03 at the timeout, and with 40P01 if the wait could never end.
func (o *Owner) Acquire(ctx context.Context, object string, waiter Waiter) error {
	r := &request{owner: o, object: object, processID: waiter.ProcessID, first: make(chan struct{})}
	o.table.enqueue(r)
	granted, err := o.table.grant(ctx, r)
	if !granted && err == nil {
		err = o.wait(ctx, r, waiter.Timeout)
	}
	if err != nil {
		o.table.dequeue(r)
		return cmp.Or(context.Cause(ctx), err)
	}
	o.held[object] = r
	return nil
}

func (o *Owner) wait(ctx context.Context, r *request, timeout time.Duration) error {
	if timeout == NoWait {
		return o.table.errTimeout(r.object)
	}
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	o.announceWait(ctx, r.object)
	defer o.announceWait(context.WithoutCancel(ctx), "")
	first := r.first
	for {
		if err := o.checkDeadlock(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-expired:
			return o.table.errTimeout(r.object)
		case <-first:
			first = nil
		case <-time.After(pollPeriod):
		}
		granted, err := o.table.grant(ctx, r)
		if granted || err != nil {
			return err
		}
	}
}

// Release frees the locks on all objects but those that keep accepts.
func (o *Owner) Release(keep func(object string) bool) {
	for object, r := range o.held {
		if !keep(object) {
			r.lease.Delete()
			o.table.dequeue(r)
			delete(o.held, object)
		}
	}
}

// Fence has each transaction of the catalog under the context fail with cluster.ErrLost if a lock has run out.
func (o *Owner) Fence(ctx context.Context) context.Context {
	for _, r := range o.held {
		ctx = r.lease.Fence(ctx)
	}
	return ctx
}

func (t *Table) enqueue(r *request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.queues[r.object]) == 0 {
		close(r.first)
	}
	t.queues[r.object] = append(t.queues[r.object], r)
}

func (t *Table) dequeue(r *request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	queue := t.queues[r.object]
	position := slices.Index(queue, r)
	queue = slices.Delete(queue, position, position+1)
	if len(queue) == 0 {
		delete(t.queues, r.object)
		return
	}
	t.queues[r.object] = queue
	if position == 0 {
		close(queue[0].first)
	}
}

// grant tries to give a request its lock. It reports false while the request is not the first in its queue, or another
// server has the lease.
func (t *Table) grant(ctx context.Context, r *request) (bool, error) {
	select {
	case <-r.first:
	default:
		return false, nil
	}
	lease, taken, err := t.member.Claim(ctx, leasePrefix+r.object)
	if !taken {
		return false, err
	}
	lease.SetNote(r.owner.note)
	t.mu.Lock()
	defer t.mu.Unlock()
	r.granted = true
	r.lease = lease
	r.owner.status.WaitsFor = ""
	return true, nil
}

func (t *Table) errTimeout(object string) error {
	report := pgerror.New(pgerror.LockNotAvailable, "canceling statement due to lock timeout")
	t.mu.Lock()
	defer t.mu.Unlock()
	switch holder := t.queues[object][0]; {
	case !holder.granted:
		return report.WithDetail("A transaction on another server is changing %s.", object).
			WithHint("pg_stat_activity on that server shows its sessions.")
	case holder.processID == 0:
		return report.WithDetail("Routine maintenance is changing %s.", object).WithHint("Try again.")
	default:
		return report.WithDetail("Process %d is changing %s.", holder.processID, object).
			WithHint("Wait for its transaction, or end it with pg_terminate_backend(%d).", holder.processID)
	}
}

// Wait is a session's wait for a lock.
type Wait struct {
	Object string
	// Ahead are the sessions of this server that hold the lock, or will get it first.
	Ahead []uint32
}

// Waits has an entry for the process id of each session that is waiting.
func (t *Table) Waits() map[uint32]Wait {
	t.mu.Lock()
	defer t.mu.Unlock()
	waits := map[uint32]Wait{}
	for object, queue := range t.queues {
		var ahead []uint32
		for _, r := range queue {
			if r.processID == 0 {
				continue
			}
			if r.owner.status.WaitsFor == object {
				waits[r.processID] = Wait{object, slices.Clip(ahead)}
			}
			ahead = append(ahead, r.processID)
		}
	}
	return waits
}
