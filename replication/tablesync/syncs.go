// Package tablesync makes tables equal to their source, and proves that they are. All of it is done by jobs, which run
// beside the stream and outlast a session.
//
// A table that is not ready has a sync. The session holds its changes in the warehouse, and a job works on a draft:
//
//	a first copy       chunks are read and saved (chunks.go), and the held changes are replayed over them (copy.go)
//	rows in doubt      the replica takes the held changes, and is compared with the source and repaired (mend.go)
//	a known migration  the replica's own rows are changed, and the source is not read (migrate.go)
//
// No chunk knows its exact position. It only has every transaction from before the sync, and none from after the
// position at which reading has ended. Replaying the changes in between, by key, gives each row that they touch its last
// version, whatever the chunks have seen of it. Only an unchanged value may then be unknown, and is read by its key
// (doubts.go). A table without a key is read under one exact snapshot instead (snapshot.go).
//
// The job ends with the table at one position. The next batch commits that, and the changes that were held since.
//
//	working ─Collect─▶ done ──AddTo──▶ in the batch ──Committed──▶ ready
//	   │                ▲                   │
//	   ▼                └── the next session resumes it, if the commit has failed
//	failed
//
// A table that is ready is verified by the same comparison (verifier.go).
package tablesync

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"

	"serac/iceberg"
	"serac/replication/internal/job"
	"serac/replication/internal/progress"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
	"serac/replication/tablesync/internal/held"
)

// Syncs are those of a subscription that have not committed. Only its worker's goroutine calls the methods.
type Syncs struct {
	*Resources
	runner   *job.Runner
	progress *progress.Tracker
	// commits opens at each position up to which the held changes are committed.
	commits *gate
	byName  map[iceberg.Name]*tableSync
	// byNumber is by the index of the session's tables, with nil for those that are ready.
	byNumber []*tableSync
	// heldBytes are in the memory of all logs together.
	heldBytes int64
}

// syncState is how far a sync has come, as its session knows. The package's comment has the diagram.
type syncState int

const (
	working syncState = iota
	// idle syncs wait for another attempt, and only hold their changes.
	idle
	done
	inBatch
)

// tableSync is the sync of one table.
type tableSync struct {
	id    string
	state syncState
	// table is that of the current session, or else of the last.
	table *replica.Table
	held  *held.Log
	// work is nil if it is idle from the start.
	work *syncJob
	// instance is that of the link that its job reads from.
	instance string
	// hasPieces is set if the catalog may list any. mayBeCommitted is set once a commit has had its result, even one
	// that seems to have failed.
	hasPieces, mayBeCommitted bool
}

// NewSyncs runs their jobs under ctx.
func NewSyncs(ctx context.Context, shared *Resources, tracker *progress.Tracker) *Syncs {
	runner := job.NewRunner(ctx)
	return &Syncs{
		Resources: shared,
		runner:    runner,
		progress:  tracker,
		commits:   &gate{wake: runner.Signal},
		byName:    map[iceberg.Name]*tableSync{},
	}
}

// Changed is signalled when Collect or Demand may have news.
func (s *Syncs) Changed() <-chan struct{} { return s.runner.Finished() }

// Start begins a session at a checkpoint, on a link that follows the tables. It keeps each job whose table is just as
// the last session left it, and starts the others from what they have saved.
func (s *Syncs) Start(ctx context.Context, link source.Link, tables replica.Tables, checkpoint source.Position) error {
	instance := source.InstanceOf(link)
	byName := tables.ByName()
	s.dropIf(func(one *tableSync) bool { return !one.suits(byName[one.table.Target], instance) })
	stored, err := s.loadPieces(ctx, tables)
	if err != nil {
		return err
	}
	s.byNumber = make([]*tableSync, len(tables))
	s.heldBytes = 0
	for number, t := range tables {
		if t.IsReady() {
			continue
		}
		one := s.byName[t.Target]
		if one == nil {
			folder := s.storage.HeldFolder(s.subscription, t.Sync.ID) + "/"
			one = &tableSync{id: t.Sync.ID, held: held.NewLog(s.storage.Catalog.Warehouse, folder), instance: instance}
			s.byName[t.Target] = one
		}
		one.table = t
		one.state = working
		s.byNumber[number] = one
		if err := s.resume(ctx, one, link, number, stored[one.id], checkpoint); err != nil {
			return err
		}
	}
	s.commits.reach(checkpoint)
	return nil
}

// suits reports whether the sync's job is of use to a new session's table, which may be nil.
func (one *tableSync) suits(t *replica.Table, instance string) bool {
	if t == nil || t.State != subscription.Copying || t.Changed || one.state == idle || instance != one.instance {
		return false
	}
	began := one.work.template
	return t.Sync.ID == one.id && t.Sync.From == began.Sync.From && t.Signature == began.Signature &&
		t.ChangeLog == began.ChangeLog &&
		reflect.DeepEqual(t.Source.WithoutRetired().Columns, began.Source.WithoutRetired().Columns)
}

// storedPieces are those of one sync.
type storedPieces struct {
	held   []held.Object
	chunks []savedChunks
}

// loadPieces returns those of the tables' syncs, by their IDs. It deletes those of syncs that have ended.
func (s *Syncs) loadPieces(ctx context.Context, tables replica.Tables) (map[string]*storedPieces, error) {
	stored := map[string]*storedPieces{}
	for _, t := range tables {
		if !t.IsReady() {
			stored[t.Sync.ID] = &storedPieces{}
		}
	}
	pieces, err := s.storage.Records.Pieces(ctx, s.subscription)
	if err != nil {
		return nil, err
	}
	ended := map[string]bool{}
	for _, piece := range pieces {
		switch of := stored[piece.Sync]; {
		case of == nil:
			ended[piece.Sync] = true
		case piece.Kind == subscription.HeldPiece:
			of.held, err = appendDecoded(of.held, piece.Body)
		default:
			of.chunks, err = appendDecoded(of.chunks, piece.Body)
		}
		if err != nil {
			return nil, err
		}
	}
	for id := range ended {
		s.deleteSync(ctx, id)
	}
	return stored, nil
}

func appendDecoded[T any](to []T, encoded []byte) ([]T, error) {
	var value T
	err := json.Unmarshal(encoded, &value)
	return append(to, value), err
}

// deleteSync leaves it to the next session if it fails.
func (s *Syncs) deleteSync(ctx context.Context, id string) {
	if err := s.storage.DeleteSync(ctx, s.subscription, id); err != nil {
		slog.Warn("could not delete the changes that were held for a table", "error", err)
	}
}

// resume has a sync hold the session's changes, and starts its job if it is due and has none.
func (s *Syncs) resume(
	ctx context.Context, one *tableSync, link source.Link, number int, stored *storedPieces, checkpoint source.Position,
) error {
	t := one.table
	one.held.StartSession(stored.held, t.Source)
	one.hasPieces = one.hasPieces || len(stored.held)+len(stored.chunks) > 0
	if one.work != nil {
		return nil
	}
	// This must come before the checkpoint moves on, so it cannot wait for the job.
	one.state = idle
	chunks := trustedChunks(stored.chunks, t, one.instance, checkpoint)
	if len(chunks) < len(stored.chunks) {
		if err := s.storage.Records.DeleteChunks(ctx, s.subscription, one.id, len(chunks)); err != nil {
			return err
		}
	}
	if t.State != subscription.Copying {
		return nil
	}
	readable, canRead := link.(source.Readable)
	if !canRead {
		return &replica.Fault{Target: t.Target, Report: source.ErrCannotCopy(t.Source)}
	}
	if err := t.Authorize(ctx, target.Inserts); err != nil {
		return err
	}
	one.state = working
	one.work = s.startJob(one, readable, number, chunks)
	return nil
}

// Clear gives up all jobs, and keeps what they have saved. No session may be running.
func (s *Syncs) Clear() {
	s.byNumber = nil
	s.dropIf(func(*tableSync) bool { return true })
}

func (s *Syncs) dropIf(isUnwanted func(*tableSync) bool) {
	var unwanted []*tableSync
	for name, one := range s.byName {
		if !isUnwanted(one) {
			continue
		}
		delete(s.byName, name)
		if one.work != nil {
			one.work.Cancel() // all at once, so that none starts in the place of another
			unwanted = append(unwanted, one)
		}
	}
	for _, one := range unwanted {
		one.work.release(s.runner.Context(), one.mayBeCommitted)
		if !one.mayBeCommitted {
			s.progress.ForgetCopy(one.table.Target)
		}
	}
}

// Failure is why one table's job has failed.
type Failure struct {
	Target iceberg.Name
	Err    error
}

// Failures are those that a session has ended at. There is at least one.
type Failures []Failure

func (f Failures) Error() string { return fmt.Sprintf("copy table %q: %v", f[0].Target, f[0].Err) }

func (f Failures) Unwrap() (causes []error) {
	for _, failure := range f {
		causes = append(causes, failure.Err)
	}
	return causes
}
