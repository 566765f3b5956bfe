package relations

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"

	"serac/iceberg"
	"serac/iceberg/catalog"
	"serac/internal/catalogdb"
	"serac/internal/cluster"
	"serac/internal/pgerror"
)

// Commit publishes the edits. The transaction has ended whether that succeeds or not.
func (t *Transaction) Commit(ctx context.Context) error {
	defer t.end(ctx)
	if !t.HasEdits() {
		return nil
	}
	// A cancel must not leave in doubt whether the files are in use.
	ctx = context.WithoutCancel(ctx)
	if !t.edits.changesNames() {
		return t.explainFailure(ctx, t.publishPrivileges(ctx))
	}
	err := t.store.subscriptions.Guard(ctx, slices.Collect(maps.Keys(t.edits.relations)), func() error {
		if err := t.checkParentsAreFree(ctx); err != nil {
			return err
		}
		return t.publish(ctx, catalogdb.Nothing)
	})
	return t.explainFailure(ctx, err)
}

// publish commits the edits in one transaction of the catalog with whatever also does. It must run under the guard.
func (t *Transaction) publish(ctx context.Context, also func(*sql.Tx) error) error {
	// 1. Check the edits against all that has been committed since they were made.
	latest, err := t.store.latest(ctx)
	if err != nil {
		return err
	}
	if err := t.checkConflicts(ctx, latest); err != nil {
		return err
	}

	// 2. Prepare the Iceberg tables. An external catalog takes the changes now, since it may refuse them.
	ctx = t.locks.Fence(ctx)
	revision := t.revision()
	pending, err := t.store.catalog.PrepareRevision(ctx, revision)
	if err != nil {
		return err
	}
	defer pending.Close()

	// 3. Record everything in Serac's catalog. This is the commit, and the only step that a query may wait for.
	if err := t.record(ctx, latest, pending, also); err != nil {
		return pending.Abort(ctx, err)
	}

	// 4. Clean up. The files of dropped tables stay until their last reader ends.
	pending.Finish(ctx)
	kept := map[string]bool{}
	for _, version := range revision.Added {
		kept[version.ID()] = true
	}
	t.dropped = slices.DeleteFunc(slices.Concat(revision.Removed, t.edits.staged), func(version *iceberg.Table) bool {
		return kept[version.ID()]
	})
	return nil
}

func (t *Transaction) record(
	ctx context.Context, latest *Snapshot, tables *catalog.PendingRevision, also func(*sql.Tx) error,
) error {
	s := t.store
	changed := t.changedRelations(latest)
	s.definitions.beginCommit()
	defer s.definitions.endCommit()
	err := catalogdb.Transact(ctx, s.db, func(tx *sql.Tx) error {
		if err := tables.Record(tx); err != nil {
			return err
		}
		if err := s.definitions.save(tx, changed); err != nil {
			return err
		}
		if err := s.Access.Save(ctx, tx, t.Privileges.Edits()); err != nil {
			return err
		}
		if err := s.definitions.countWrite(tx, latest.definitions); err != nil {
			return err
		}
		return also(tx)
	})
	if err != nil {
		return err
	}
	s.definitions.apply(changed)
	return nil
}

// publishPrivileges commits edits of roles and privileges alone, which need not wait for any other commit.
func (t *Transaction) publishPrivileges(ctx context.Context) error {
	if t.reads != nil {
		latest, err := t.store.latest(ctx)
		if err != nil {
			return err
		}
		if err := t.checkReads(ctx, latest); err != nil {
			return err
		}
	}
	return catalogdb.Transact(t.locks.Fence(ctx), t.store.db, func(tx *sql.Tx) error {
		return t.store.Access.Save(ctx, tx, t.Privileges.Edits())
	})
}

// explainFailure gives a commit's error, if any, its SQLSTATE. It deletes the staged files only if the commit was
// refused. After any other error the commit may have taken effect.
func (t *Transaction) explainFailure(ctx context.Context, err error) error {
	if errors.Is(err, iceberg.ErrConflict) || errors.Is(err, cluster.ErrLost) {
		err = errConcurrentUpdate()
	}
	if _, refused := errors.AsType[*pgerror.Error](err); refused {
		t.RollbackTo(ctx, Savepoint{})
		return err
	}
	if err == nil || !t.store.catalog.IsExternal() {
		return err
	}
	code := pgerror.IOError
	if catalog.IsRefusal(err) {
		code = pgerror.ObjectNotInPrerequisiteState
	}
	return pgerror.New(code, "%v", err).WithHint("Check that the catalog is up, and what it lets Serac do.")
}

// changedRelations are those that the transaction has edited, and the latest views that follow its renames.
func (t *Transaction) changedRelations(latest *Snapshot) map[iceberg.Name]*Relation {
	changed := map[iceberg.Name]*Relation{}
	outcome := latest.withEdits(t.edits)
	for name, committed := range latest.definitions.byName {
		if r, _ := outcome.inMemory(name); r != committed {
			changed[name] = r
		}
	}
	maps.Copy(changed, t.edits.relations)
	return changed
}

// revision has the edits of Iceberg's catalog.
func (t *Transaction) revision() catalog.Revision {
	revision := catalog.Revision{Namespaces: t.edits.schemas}
	for name, after := range t.edits.relations {
		if before := t.before[name]; before != nil && before.Iceberg != nil {
			revision.Removed = append(revision.Removed, before.Iceberg)
		}
		if t.lost[name] {
			revision.Lost = append(revision.Lost, name)
		}
		if after != nil && after.Iceberg != nil {
			revision.Added = append(revision.Added, after.Iceberg)
		}
	}
	return revision
}
