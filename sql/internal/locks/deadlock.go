package locks

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"serac/internal/pgerror"
)

// status is what others need to know of a lock's owner. Other servers read it in the note of each of its leases.
type status struct {
	Transaction string `json:"transaction"`
	// WaitsFor is an object, or "".
	WaitsFor    string `json:"waits_for,omitempty"`
	SinceMicros int64  `json:"since_micros,omitempty"`
}

func compareWaits(a, b status) int {
	return cmp.Or(cmp.Compare(a.SinceMicros, b.SinceMicros), cmp.Compare(a.Transaction, b.Transaction))
}

func (o *Owner) note() []byte {
	o.table.mu.Lock()
	defer o.table.mu.Unlock()
	note, _ := json.Marshal(o.status) // strings and numbers always encode
	return note
}

// announceWait tells all servers what the owner waits for, which is nothing if the object is "".
func (o *Owner) announceWait(ctx context.Context, object string) {
	o.table.mu.Lock()
	o.status.WaitsFor = object
	o.status.SinceMicros = time.Now().UnixMicro()
	o.table.mu.Unlock()
	for _, r := range o.held {
		r.lease.Renew(ctx)
	}
}

// checkDeadlock fails if the owner was the last to join a cycle of waits. All in the cycle agree on who that is, even
// if their servers' clocks differ, so exactly one of them gives up.
func (o *Owner) checkDeadlock(ctx context.Context) error {
	if len(o.held) == 0 {
		return nil
	}
	if err := o.table.member.Refresh(ctx); err != nil {
		return err
	}
	cycle := o.cycle()
	if cycle == nil || slices.MaxFunc(cycle, compareWaits) != cycle[0] {
		return nil
	}
	var objects []string
	for _, waiting := range cycle {
		objects = append(objects, waiting.WaitsFor)
	}
	return pgerror.New(pgerror.DeadlockDetected, "deadlock detected").
		WithDetail("This transaction waits for %s, which it holds itself.",
			strings.Join(objects, ", whose holder waits for ")).
		WithHint("Run the transaction again. Transactions that change tables in the same order cannot deadlock.")
}

// cycle follows the waits from the owner, and returns them if they lead back to it.
func (o *Owner) cycle() []status {
	o.table.mu.Lock()
	defer o.table.mu.Unlock()
	chain := []status{o.status}
	for {
		holder := o.table.holder(chain[len(chain)-1].WaitsFor)
		switch {
		case holder.Transaction == o.status.Transaction:
			return chain
		case holder.WaitsFor == "":
			return nil
		case slices.ContainsFunc(chain, func(s status) bool { return s.Transaction == holder.Transaction }):
			return nil // a cycle of others, who will break it
		}
		chain = append(chain, holder)
	}
}

// holder is empty if nobody is known to have the lock. The caller must hold the mutex.
func (t *Table) holder(object string) status {
	if queue := t.queues[object]; len(queue) > 0 && queue[0].granted {
		return queue[0].owner.status
	}
	var remote status
	if standing := t.member.Status(leasePrefix + object); standing.Live && standing.Server != t.member.Name() {
		_ = json.Unmarshal(standing.Note, &remote) // there is no note before the first wait or renewal
	}
	return remote
}
