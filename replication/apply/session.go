// Package apply runs a subscription over one connection to its source.
//
// A change is first received (whole in the log), then applied (in files that no snapshot has), committed
// (in Iceberg and catalog.db, by one transaction) and at last acknowledged (the source may forget it). Only
// what is committed survives a session: the next one starts from catalog.db, and the source sends the rest
// again. So every failure is handled alike, by ending the session.
//
// A session knows each table in one shape. When the source has changed one, the next session starts from a new
// review, and takes the older changes in the new shape.
//
// Several goroutines share the work. The receiver appends the stream to the log. Copies write new tables
// straight to files, each as of some position. The session itself applies the log and commits. It holds
// back the changes of a table that is being copied; the first commit at or past the copy's position takes
// the copy and the held changes that came after it.
package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	"serac/iceberg/catalog"
	"serac/iceberg/warehouse"
	"serac/internal/task"

	"serac/iceberg"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
	"serac/staging"
)

// Storage is where replicas and their records are kept.
type Storage struct {
	Catalog *catalog.Catalog
	Staging *staging.Store
	Records subscription.Store
	Host    target.Host
}

// Session is a subscription at work, from one connection to the next failure.
type Session struct {
	Storage
	Subscription *subscription.Subscription
	// Link has reviewed the tables of Plans.
	Link  source.Link
	Plans []Plan
	// Reviewed is the position of that review, and so is NotBefore if a table has evolved. No earlier one has the tables' new shapes.
	Reviewed, NotBefore source.Position
	Copies              *Copies
	Syncs               *Syncs
	Progress            *Progress
	// Until ends the session once it has been committed, unless it is "".
	Until source.Position
	// Retry ends it for the sake of the tables that it lacks.
	Retry Retry
	// ReachedReview, unless it is nil, is called after the first commit at or past Reviewed.
	ReachedReview func(context.Context) error
	// Healthy is called after each commit, and Troubled after a failure that does not end the session.
	Healthy  func()
	Troubled func(error)

	receiver *receiver
	tables   []*table
	slice    slice
	live     liveReads

	// uncopied counts the tables that are not ready. Those in copies lack only a commit.
	uncopied int
	copies   []tableCopy

	// applied is how far the log has been read, and batchStart where the uncommitted part began.
	applied, batchStart int64
	committed           source.Position
	opened, published   bool
	batchChanges        int64
	due                 time.Time
	// commitMicros is the time of the last batch.
	commitMicros int64

	background task.Background
	// finishedChores wait for the end of the batch.
	chores, choresDone chan *chore
	finishedChores     []*chore
	// verifying is nil unless a verification is at work. The session is paused until that has a snapshot.
	verifying *verification
	verified  chan *verification
	paused    bool
}

// Run replicates until something fails, ctx ends, or Until is reached.
func (s *Session) Run(ctx context.Context) error {
	defer s.close(ctx)
	if err := s.open(ctx); err != nil {
		return err
	}
	working, stop := context.WithCancel(ctx)
	streamErr := make(chan error, 1)
	s.receiver.ctx = working
	defer s.Staging.AddDrain(s.receiver.willFree)()
	s.background.Go(func() { s.doChores(working) })
	s.background.Go(func() {
		streamErr <- task.Call(func() error { return s.Link.Stream(working, s.receiver) })
	})
	defer func() {
		stop()
		s.background.Wait()
		s.dropChores(ctx)
		s.endVerification()
	}()
	err := s.work(working, streamErr)
	// A change since the review may be the cause: the copy asks for a column that is gone, or a key repeats that was dropped.
	_, inCopy := errors.AsType[CopyFailures](err)
	stale, isStale := errors.AsType[*source.Stale](err)
	for _, t := range s.tables {
		t.spoiled = t.spoiled || isStale && slices.Contains(stale.Tables, t.Source.ID)
		// The lost file may be the copy's own.
		t.spoiled = t.spoiled || t.offer != nil && warehouse.IsLost(err)
	}
	if inCopy || isStale {
		if _, cause := source.Recheck(ctx, s.Link, source.Present); errors.Is(cause, source.ErrChanged) {
			return cause
		}
	}
	return err
}

func (s *Session) open(ctx context.Context) error {
	s.committed, s.due = s.Subscription.Checkpoint.Position, time.Now().Add(s.Subscription.Options.CommitInterval)
	s.receiver = newReceiver(s.Staging, s.committed)
	s.receiver.stamps = s.Subscription.Options.ChangeLog
	s.Syncs.noteReview(s.Reviewed, s.Plans)
	wanted, err := s.openTables(ctx)
	if err != nil {
		return err
	}
	var described []source.Table
	for _, t := range s.tables {
		described = append(described, t.Source)
	}
	s.Link.Follow(described)
	s.Copies.start(s.Link, wanted)
	s.opened = true
	// Each table may have a side table and a change log.
	s.chores, s.choresDone, s.verified = make(chan *chore, 3*len(s.tables)), make(chan *chore, 3*len(s.tables)), make(chan *verification, 1)
	if s.Progress.connect(s.receiver, s.openDesk()); s.committed < s.NotBefore {
		return nil
	}
	// This saves the position that the link acknowledges.
	return s.commit(ctx, s.committed)
}

// written lists the tables that a batch may write to, side tables and change logs included.
func (s *Session) written() []*table {
	all := slices.Clone(s.tables)
	for _, t := range s.tables {
		if t.adjustments != nil && t.adjustments.batch != nil {
			all = append(all, t.adjustments.batch)
		}
		if t.log != nil && t.held == nil {
			all = append(all, t.log.table)
		}
	}
	return all
}

// ReplicaOf returns the replica that has a name, or whose change log or side table has.
func (s *Session) ReplicaOf(name iceberg.Name) (_ iceberg.Name, found bool) {
	for _, t := range s.tables {
		if t.Target == name || t.Target.ChangeLog() == name || t.adjustments != nil && t.adjustments.name == name {
			return t.Target, true
		}
	}
	return iceberg.Name{}, false
}

func (s *Session) close(ctx context.Context) {
	s.Progress.disconnect()
	s.dropOverlay(ctx)
	left := []heldChanges{{log: s.receiver.log}}
	for _, t := range s.written() {
		if t.replica != nil {
			t.replica.Discard(ctx)
		}
		t.withdrawOffer()
		switch {
		case t.held == nil:
		case t.job == nil || !s.opened:
			left = append(left, heldChanges{log: t.held})
		default:
			t.job.shape, t.job.layout, t.job.earlier = t.Source, t.Layout, append(t.job.earlier, heldChanges{log: t.held})
			if t.spoiled {
				s.Copies.drop(t.Target)
			}
		}
	}
	closeHeld(left)
}
