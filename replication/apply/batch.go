package apply

import (
	"context"
	"time"

	"serac/iceberg"
	"serac/replication/internal/progress"
	"serac/replication/internal/receiver"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/replication/tablesync"
)

// batch is what a session has applied since its last commit.
type batch struct {
	storage      *subscription.Storage
	subscription *subscription.Subscription
	link         source.Link
	syncs        *tablesync.Syncs
	verifier     *tablesync.Verifier
	progress     *progress.Tracker
	receiver     *receiver.Receiver
	tables       replica.Tables
	slice        replica.Slice

	// start is the offset in the log at which the batch began, and applied how far it has come.
	start, applied int64
	// in is the transaction that is being applied. Its Begin, of beginBytes, counts in applied only once the caller has
	// had the chance to commit, since it belongs to the next batch then.
	in         receiver.Transaction
	beginBytes int64
	changes    int64

	// committed is the position of the last batch, and committedAt its time. isFirst is set until there has been one.
	committed   source.Position
	committedAt time.Time
	isFirst     bool
}

func newBatch(s *Session, tables replica.Tables, log *receiver.Receiver) *batch {
	b := &batch{
		storage:      s.Storage,
		subscription: s.Subscription,
		link:         s.Link,
		syncs:        s.Jobs.Syncs,
		verifier:     s.Jobs.Verifier,
		progress:     s.Observers.Progress,
		receiver:     log,
		tables:       tables,
		committed:    s.Subscription.Checkpoint.Position,
		isFirst:      true,
	}
	for _, t := range tables {
		last, err := time.Parse(time.RFC3339Nano, t.Replica.Table.Version().Property(iceberg.CommitTimeProperty))
		if err == nil && last.After(b.committedAt) {
			b.committedAt = last
		}
	}
	return b
}

// applyUntilBegin applies the log up to an offset between transactions, and then reports false. It stops early after
// reading each Begin, and returns that transaction's position, so that the caller can commit before it.
func (b *batch) applyUntilBegin(ctx context.Context, end int64) (next source.Position, found bool, _ error) {
	b.applied += b.beginBytes
	b.beginBytes = 0
	log := b.receiver.Log()
	for b.applied < end {
		if b.slice.IsFull() {
			if err := b.applySlice(ctx); err != nil {
				return "", false, err
			}
		}
		record, err := b.slice.Read(log)
		if err != nil {
			return "", false, err
		}
		if record.IsBegin() {
			b.in = record.Transaction()
			b.beginBytes = record.Bytes()
			return b.in.At, true, nil
		}
		if err := b.add(ctx, record.Change); err != nil {
			return "", false, err
		}
		b.applied += record.Bytes()
	}
	return "", false, b.applySlice(ctx)
}

func (b *batch) add(ctx context.Context, change source.Change) error {
	t := b.tables[change.Table]
	if !t.IsReady() {
		return b.syncs.Hold(ctx, b.in, change)
	}
	if change.Operation.ChangesRows() {
		b.changes++
	}
	return b.slice.Add(ctx, t, b.in, change)
}

// applySlice hands the changes that are in memory to their destinations.
func (b *batch) applySlice(ctx context.Context) error {
	if err := b.slice.Apply(ctx); err != nil {
		return err
	}
	b.receiver.SetApplied(b.applied)
	return nil
}
