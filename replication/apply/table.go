package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/internal/fold"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
	"serac/staging"
)

// Plan is what a session does with one table.
type Plan struct {
	subscription.Table
	// Now is the source as the link has reviewed it.
	Now source.Table
	// Last is set if the table only takes the changes up to the review. It is no longer published, or has Now.Until and is copied next.
	Last bool
	// MayPart is set if it could have such a plan before a copy.
	MayPart bool
	// FailedCopies counts those in a row that have failed.
	FailedCopies int
}

// Fault is why one table cannot go on.
type Fault struct {
	Target iceberg.Name
	Report *pgerror.Error
}

func (f *Fault) Error() string { return f.Report.Message }

func (f *Fault) Unwrap() error { return f.Report }

// table is one table of a running subscription. Its record is as the next commit will save it.
type table struct {
	Plan
	replica *fold.Replica
	mapper  target.Mapper
	// edited is set once the record has to be saved with the batch.
	edited bool
	// writes are those of the batch, which authorize must allow.
	writes    target.Writes
	authorize func(context.Context, target.Writes) error
	// reshaped is set until the target's new columns have been committed.
	reshaped bool
	// pending are its changes in the current slice, and chargedBytes is its share of the writers' memory.
	pending      []source.Change
	chargedBytes int64
	adjustments  *adjustments
	// log is nil without change_log. Its own table has finish, in place of the replica's Finish.
	log    *changeLog
	finish func(context.Context) (*iceberg.Change, error)
	// tended is set while a chore is under way.
	tended bool

	// held has the changes that wait for the table's copy. heldAt is the last transaction among them.
	held   *staging.Log
	heldAt source.Position
	// job is nil unless the copy reads the source. It cannot be resumed once the table is spoiled.
	job                *job
	collected, spoiled bool
	// offer has the job and the held changes during the commit that takes them.
	offer *offer
}

// rekey takes the change that says how those after it name their rows.
func (t *table) rekey(change source.Change) error {
	var identity source.Identity
	if err := json.Unmarshal(change.New, &identity); err != nil {
		return err
	}
	t.mapper.Mapping = t.mapper.WithIdentity(identity)
	return t.replica.Rekey(t.mapper.Shape)
}

// checkPrivileges is asked at every batch, so that a REVOKE holds at once. A GRANT is enough to go on.
func (t *table) checkPrivileges(ctx context.Context, writes target.Writes) error {
	if writes == 0 || t.authorize == nil {
		return nil
	}
	err := t.authorize(ctx, writes)
	if report, denied := errors.AsType[*pgerror.Error](err); denied {
		return &source.Refusal{Report: report}
	}
	return err
}

// mapped puts a change into the target's columns, in memory of its own.
func (t *table) mapped(change source.Change, at source.Position) (source.Change, error) {
	if t.mapper.IsPlain {
		return change, nil
	}
	cells, err := t.mapper.AppendKey(make(row.Row, 0, len(change.OldKey)+len(change.New)), change.OldKey)
	keyBytes := len(cells)
	switch {
	case err != nil:
	// The target may have held other values than the source's, or never have taken the row. The key will do then.
	case change.Operation == source.Delete:
		if whole, err := t.mapper.AppendRow(cells, change.New); err == nil && !t.KeepsRows {
			cells = whole
		}
	// Only rows that the target had beforehand have values of their own there.
	case change.Operation == source.Update && t.KeepsRows && !t.mapper.Shape.Whole:
		cells, err = t.mapper.AppendUpdate(cells, change.New)
	default:
		cells, err = t.mapper.AppendRow(cells, change.New)
	}
	if err != nil {
		return change, pgerror.From(err, pgerror.InternalError).WithHint("%s Or drop the subscription, and mend the table.", source.SkipHint(at))
	}
	change.OldKey, change.New = cells[:keyBytes], cells[keyBytes:]
	return change, nil
}

func (t *table) explain(err error) error {
	switch {
	case errors.Is(err, fold.ErrMissingRow):
		return &source.Stale{Tables: []string{t.Source.ID}, Reason: "The source changed a row that the replica lacks."}
	case errors.Is(err, fold.ErrDuplicateKey):
		return &source.Stale{Tables: []string{t.Source.ID}, Reason: "Two of its rows have the same key in the replica."}
	default:
		return fmt.Errorf("table %q: %w", t.Target, err)
	}
}
