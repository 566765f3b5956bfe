package tablesync

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"serac/iceberg"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
	"serac/replication/tablesync/internal/reading"
)

const (
	// The routine takes one part in routineShare of one connection's time, and a suspected table one in urgentShare.
	routineShare = 50
	urgentShare  = 2
	// After a failure a table waits firstRetry, and then twice as long each time, up to longestRetry.
	firstRetry   = 2 * time.Second
	longestRetry = time.Hour
)

// routine says when each table is compared unasked.
type routine struct {
	// interval is 0 if only suspected tables are.
	interval       time.Duration
	paced, hurried *reading.Share
	// turns has when each table last had a stretch, and retries when one that has failed may have the next.
	turns, retries map[iceberg.Name]time.Time
	// next is when a table may be due, or zero if that is not known.
	next time.Time
}

func newRoutine(options subscription.Options) routine {
	r := routine{
		paced:   &reading.Share{OneIn: routineShare},
		hurried: &reading.Share{OneIn: urgentShare},
		turns:   map[iceberg.Name]time.Time{},
		retries: map[iceberg.Name]time.Time{},
	}
	if interval, ever := options.VerifyEvery(); ever {
		r.interval = interval
	}
	return r
}

// dueAt returns false for never.
func (r *routine) dueAt(t *replica.Table) (due time.Time, ever bool) {
	due = r.retries[t.Target]
	if t.Suspected {
		return due, true
	}
	for _, last := range []time.Time{t.VerifiedAt, t.CopiedAt} {
		if next := last.Add(r.interval); next.After(due) {
			due = next
		}
	}
	return due, r.interval > 0
}

// comesBefore puts suspected tables first, and lets the others take turns, so that a large one holds up no small one.
func (r *routine) comesBefore(t, other *replica.Table) bool {
	if t.Suspected != other.Suspected {
		return t.Suspected
	}
	return r.turns[t.Target].Before(r.turns[other.Target])
}

// givesWay reports whether a check has to end for a table that has just come under suspicion. At the routine's pace, a
// stretch may take hours.
func (r *routine) givesWay(c *check, tables replica.Tables) bool {
	isUrgent := func(t *replica.Table) bool { return t.Suspected && t.Changed }
	return c.stretch.Source.Share == r.paced && slices.ContainsFunc(tables, isUrgent)
}

// advanceRoutine starts a stretch of the table whose turn it is. If that has changes, it waits for their batch.
func (v *Verifier) advanceRoutine() Needs {
	r := &v.routine
	now := time.Now()
	if now.Before(r.next) {
		return Needs{Wake: r.next}
	}
	r.next = now.Add(longestRetry)
	first := -1
	for number, t := range v.tables {
		switch due, ever := r.dueAt(t); {
		case !ever || !v.canCompare(t):
		case due.After(now):
			r.next = now.Add(min(due.Sub(now), r.next.Sub(now)))
		case first < 0 || r.comesBefore(t, v.tables[first]):
			first = number
		}
	}
	if first < 0 || !v.tables[first].IsCommitted() {
		return Needs{Wake: r.next}
	}
	t := v.tables[first]
	r.next = time.Time{}
	r.turns[t.Target] = now
	share := r.paced
	if t.Suspected {
		share = r.hurried
	}
	// A partial replica may have rows that exist nowhere else.
	v.start(&check{mends: !t.Source.Partial}, first, t.Unverified, share)
	return Needs{}
}

// concludeRoutine notes how a stretch has ended. What it has found is repaired by then.
func (v *Verifier) concludeRoutine(c *check, failure error) {
	record := v.table(c.name).EditVerification()
	if failure != nil {
		const enoughDoublings = 16
		pause := min(firstRetry<<min(v.failures[c.name]-1, enoughDoublings), longestRetry)
		v.routine.retries[c.name] = time.Now().Add(pause)
	}
	switch {
	case startsAgain(failure):
		record.Unverified = subscription.Rest{}
	case failure != nil:
		record.VerifyProblem = errCannotCompare(c.name, failure)
		slog.Warn("a comparison has failed, and will be tried again", "subscription", v.name,
			"table", c.name.String(), "error", failure)
	case c.rest.Range != "":
		record.Unverified = c.rest
		record.VerifyProblem = nil
	default:
		differs := record.Differs && !c.mends
		record.MarkVerified()
		record.Differs = differs
	}
	if failure == nil && !c.mends && (c.digestsDiffer || c.differing > 0) {
		slog.Info("a partial replica differs from its source, and is left as it is", "subscription", v.name,
			"table", c.name.String())
	}
}

// AddRepairs puts what a stretch has found into a batch that ends at a position. The slice must be empty. It fails with
// source.Stale if the table needs more than that.
func (v *Verifier) AddRepairs(ctx context.Context, slice *replica.Slice, position source.Position) error {
	c := v.current
	if c == nil || !c.mends {
		return nil
	}
	if ended, failure := c.Result(); !ended || failure != nil || c.position > position {
		return nil
	}
	t := v.table(c.name)
	v.stop()
	if c.differing == 0 {
		return v.conclude(ctx, c, nil)
	}
	if err := c.stretch.Changed.Err(); err != nil {
		return v.conclude(ctx, c, err)
	}
	if err := t.Authorize(ctx, target.Inserts|target.Updates|target.Deletes); err != nil {
		return v.conclude(ctx, c, err)
	}
	if c.needsSync {
		v.stale = &source.Stale{Tables: []string{t.Source.ID}, Reason: "A comparison has found that it differs."}
		t.EditVerification().Differs = true
		// A table with a key counts them as it is compared again.
		if !c.stretch.Columns.IsKeyed() {
			t.EditVerification().RowsRepaired += c.differing
		}
		return nil
	}
	var repaired int64
	for _, d := range c.repairs {
		if changed, _ := c.stretch.Changed.Has(d.Key); changed {
			continue
		}
		repaired++
		if err := slice.Repair(ctx, t, position, d.Repair, d.Adjusted); err != nil {
			return err
		}
	}
	slog.Warn("repairing rows that differ from their source", "subscription", v.name, "table", c.name.String(),
		"rows", repaired)
	t.EditVerification().RowsRepaired += repaired
	if err := slice.Apply(ctx); err != nil {
		return err
	}
	return v.conclude(ctx, c, nil)
}

// Committed follows a batch that has ended at a position. It fails with source.Stale if a table needs a sync.
func (v *Verifier) Committed(position source.Position) error {
	v.applied.reach(position)
	v.routine.next = time.Time{}
	stale := v.stale
	v.stale = nil
	return stale
}
