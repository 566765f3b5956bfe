package duck

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/internal/tempspace"
)

// DuckDB shares one memory limit among all queries, and fails whichever asks for more. So clients' queries take turns:
//
//   - A fixed number are active at a time, and the others wait in order. More start, one by one, while memory is ample.
//   - A query whose client has stopped reading is not active, and never waits when it goes on. So open cursors hold
//     nobody up, and no session can wait for itself.
//   - A query that runs out of memory before its first row runs again alone; see retry.go.
const (
	// slotBytes of memory allow one more active query.
	slotBytes  = 128 << 20
	leastSlots = 2
	// idleAfter without a call into DuckDB, a query is no longer active.
	idleAfter = 250 * time.Millisecond
	// extraEvery is the least time between the last start and one beyond the slots.
	extraEvery = 250 * time.Millisecond
	// A query that needs the engine alone does not hold up others for the sake of one that has run for longRunning.
	longRunning = 10 * time.Second
	pollPeriod  = 50 * time.Millisecond
)

// demand is what a query needs before it can start.
type demand int

const (
	// light queries start at once, and take no slot.
	light demand = iota
	shared
	alone
)

// admission is safe for concurrent use.
type admission struct {
	slots int
	// isMemoryAmple may be slow.
	isMemoryAmple func() bool

	mu        sync.Mutex
	open      map[*turn]struct{}
	waiting   []*turn
	lastStart time.Time
}

// turn is one run of a query. The admission's mutex guards its fields.
type turn struct {
	demand   demand
	admitted chan struct{}
	// stop ends the query with an error. It returns once a query with rows has freed what it holds.
	stop func(cause error)

	began, lastBusy time.Time
	// busy is set during a call into DuckDB.
	busy bool
	// wasConcurrent is set if another query was open at some time beside it.
	wasConcurrent bool
	// spilledBytes is its share of the growth of the temporary files.
	spilledBytes int64
}

func newAdmission(memoryBytes int64, isMemoryAmple func() bool) *admission {
	return &admission{
		slots:         max(leastSlots, int(memoryBytes/slotBytes)),
		isMemoryAmple: isMemoryAmple,
		open:          map[*turn]struct{}{},
	}
}

func (t *turn) idleFor() time.Duration {
	if t.busy {
		return 0
	}
	return time.Since(t.lastBusy)
}

// enter waits for a turn, which starts out busy and must be left.
func (a *admission) enter(ctx context.Context, need demand, stop func(cause error)) (*turn, error) {
	t := &turn{demand: need, admitted: make(chan struct{}), stop: stop}
	a.enqueue(t)
	poll := time.NewTicker(pollPeriod)
	defer poll.Stop()
	for {
		select {
		case <-t.admitted:
			return t, nil
		case <-ctx.Done():
			a.leave(t)
			return nil, ctx.Err()
		case <-poll.C:
			// Queries turn idle, and memory is freed, without a call here.
			a.dispatch(false)
			if a.isDueForExtra(t) && a.isMemoryAmple() {
				a.dispatch(true)
			}
		}
	}
}

func (a *admission) enqueue(t *turn) {
	a.mu.Lock()
	switch t.demand {
	case light:
		a.start(t)
	case shared:
		a.waiting = append(a.waiting, t)
	case alone:
		// It is a retry and has waited once already, so it goes before the shared ones.
		at := 0
		for at < len(a.waiting) && a.waiting[at].demand == alone {
			at++
		}
		a.waiting = slices.Insert(a.waiting, at, t)
	}
	a.mu.Unlock()
	a.dispatch(false)
}

func (a *admission) isDueForExtra(t *turn) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	first := slices.IndexFunc(a.waiting, func(other *turn) bool { return other.demand == shared })
	return first >= 0 && a.waiting[first] == t && time.Since(a.lastStart) >= extraEvery
}

// dispatch starts the waiting queries that can start, with one beyond the slots if extra is set.
func (a *admission) dispatch(extra bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) == 0 {
		return
	}
	active := 0
	hasLongRunning := false
	for t := range a.open {
		if t.demand == light || t.idleFor() >= idleAfter {
			continue
		}
		if t.demand == alone {
			return
		}
		active++
		hasLongRunning = hasLongRunning || time.Since(t.began) >= longRunning
	}
	for _, t := range slices.Clone(a.waiting) {
		switch {
		case t.demand == alone && active == 0:
			a.start(t)
			return
		case t.demand == alone && hasLongRunning:
			continue
		case t.demand == alone, active >= a.slots && !extra:
			return
		}
		a.start(t)
		active++
		extra = false
	}
}

// start needs the mutex held.
func (a *admission) start(t *turn) {
	a.waiting = slices.DeleteFunc(a.waiting, func(other *turn) bool { return other == t })
	for other := range a.open {
		other.wasConcurrent = true
		t.wasConcurrent = true
	}
	a.open[t] = struct{}{}
	t.began = time.Now()
	t.busy = true
	if t.demand != light {
		a.lastStart = t.began
	}
	close(t.admitted)
}

// setBusy records the start or end of a call into DuckDB. t is nil for a query that is no client's.
func (a *admission) setBusy(t *turn, busy bool) {
	if t == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	t.busy = busy
	t.lastBusy = time.Now()
	if t.demand == alone && !busy {
		t.demand = shared // it has its first rows
	}
}

// leave ends a turn, or the wait for one. It takes nil too, and may be called again.
func (a *admission) leave(t *turn) {
	if t == nil {
		return
	}
	a.mu.Lock()
	delete(a.open, t)
	a.waiting = slices.DeleteFunc(a.waiting, func(other *turn) bool { return other == t })
	a.mu.Unlock()
	a.dispatch(false)
}

// abandonedAfter is how long a cursor must have been idle before it is closed for another query's sake.
const abandonedAfter = 5 * time.Second

func (a *admission) wasConcurrent(t *turn) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return t.wasConcurrent
}

// closeAbandoned ends the query that has been idle for longest, once that is long enough. It reports whether some idle
// query has ended or gone on meanwhile.
func (a *admission) closeAbandoned(ctx context.Context) bool {
	victim, _ := a.idlest()
	if victim == nil {
		return false
	}
	for {
		idlest, idle := a.idlest()
		if idlest != victim {
			return true
		}
		if idle >= abandonedAfter {
			victim.stop(pgerror.New(pgerror.OutOfMemory,
				"the query was ended while it was idle, to free memory for others").
				WithHint("Read or close cursors sooner, or raise --query-memory."))
			return true
		}
		if !task.Sleep(ctx, pollPeriod) {
			return true // the next turn reports it
		}
	}
}

func (a *admission) idlest() (idlest *turn, idle time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for t := range a.open {
		if !t.busy && (idlest == nil || t.lastBusy.Before(idlest.lastBusy)) {
			idlest = t
		}
	}
	if idlest == nil {
		return nil, 0
	}
	return idlest, idlest.idleFor()
}

func (a *admission) openTurns() []*turn {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Keys(a.open))
}

// ifEmpty calls then if no query is open, before another can start.
func (a *admission) ifEmpty(then func()) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.open) == 0 {
		then()
	}
	return len(a.open) == 0
}

// charge shares out new temporary bytes among the queries that have just been at work, since DuckDB does not tell whose
// they are. It returns the open query with the most, or nil if none has any.
func (a *admission) charge(grownBytes int64) (most *turn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var working []*turn
	for t := range a.open {
		if t.idleFor() < 2*tempspace.Period {
			working = append(working, t)
		}
	}
	for _, t := range working {
		t.spilledBytes += max(0, grownBytes) / int64(len(working))
	}
	for t := range a.open {
		if t.spilledBytes > 0 && (most == nil || t.spilledBytes > most.spilledBytes) {
			most = t
		}
	}
	return most
}
