package relations

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"

	"serac/iceberg"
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
	var err error
	if t.edits.changesNames() {
		names := slices.Collect(maps.Keys(t.edits.relations))
		err = t.store.guard(ctx, names, func() error {
			if err := t.checkParentsAreFree(ctx); err != nil {
				return err
			}
			return t.publish(ctx, catalogdb.Nothing)
		})
	} else {
		err = t.publishAccess(ctx)
	}
	if errors.Is(err, iceberg.ErrConflict) || errors.Is(err, cluster.ErrLost) {
		err = errConcurrentUpdate()
	}
	if _, refused := errors.AsType[*pgerror.Error](err); refused {
		t.RollbackTo(ctx, Edits{})
	} else if err != nil && t.store.catalog.IsExternal() {
		code := pgerror.IOError
		if iceberg.IsCatalogRefusal(err) {
			code = pgerror.ObjectNotInPrerequisiteState
		}
		return pgerror.New(code, "%v", err).WithHint("Check that the catalog is up, and what it lets Serac do.")
	}
	return err
}

// Rollback ends the transaction without its edits.
func (t *Transaction) Rollback(ctx context.Context) {
	t.RollbackTo(ctx, Edits{})
	t.end(ctx)
}

// publishAccess commits edits of roles and privileges alone, which need not wait for any other commit.
func (t *Transaction) publishAccess(ctx context.Context) error {
	if t.tracksReads() {
		latest, err := t.store.latest(ctx)
		if err != nil {
			return err
		}
		if err := t.checkReads(ctx, latest); err != nil {
			return err
		}
	}
	return catalogdb.Transact(t.locks.Fence(ctx), t.store.db, func(tx *sql.Tx) error {
		return t.store.Access.Save(ctx, tx, t.edits.access)
	})
}

// publish commits the edits unless they conflict with the latest catalog. It must run under the guard.
func (t *Transaction) publish(ctx context.Context, also func(*sql.Tx) error) error {
	s := t.store
	latest, err := s.latest(ctx)
	if err != nil {
		return err
	}
	if err := t.checkConflicts(ctx, latest); err != nil {
		return err
	}
	changed := t.changedRelations(latest)
	revision := t.revision()
	// Queries wait only for the last step, and not for an external catalog or the warehouse.
	revision.Record = func(record func() error) error {
		s.committing.Lock()
		defer s.committing.Unlock()
		if err := record(); err != nil {
			return err
		}
		s.own = s.own.afterWrite(changed)
		return nil
	}
	err = s.catalog.Publish(t.locks.Fence(ctx), revision, func(tx *sql.Tx) error {
		for name, after := range changed {
			if err := save(tx, name, definitionOf(after)); err != nil {
				return err
			}
		}
		if err := s.Access.Save(ctx, tx, t.edits.access); err != nil {
			return err
		}
		if err := s.announceWrite(tx, latest.own); err != nil {
			return err
		}
		return also(tx)
	})
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	for _, version := range revision.Added {
		kept[version.ID()] = true
	}
	t.dropped = slices.DeleteFunc(slices.Concat(revision.Removed, t.edits.staged), func(version *iceberg.Table) bool {
		return kept[version.ID()]
	})
	return nil
}

// definitionOf returns nil unless a relation, which may be nil, is among the definitions.
func definitionOf(r *Relation) *Relation {
	if r == nil || r.Iceberg != nil {
		return nil
	}
	return r
}

// afterWrite returns the definitions that follow a transaction's commit.
func (d *definitions) afterWrite(changed map[iceberg.Name]*Relation) *definitions {
	next := &definitions{byName: maps.Clone(d.byName), writes: d.writes + 1}
	for name, after := range changed {
		if definitionOf(after) != nil {
			next.byName[name] = after
		} else {
			delete(next.byName, name)
		}
	}
	return next
}

// changedRelations are those that the transaction has edited, and the latest views that follow its renames.
func (t *Transaction) changedRelations(latest *Transaction) map[iceberg.Name]*Relation {
	changed := map[iceberg.Name]*Relation{}
	outcome := latest.withEdits(t.edits)
	for name, committed := range latest.own.byName {
		if r, _ := outcome.inMemory(name); r != committed {
			changed[name] = r
		}
	}
	maps.Copy(changed, t.edits.relations)
	return changed
}

// revision has the edits of Iceberg's catalog.
func (t *Transaction) revision() iceberg.Revision {
	revision := iceberg.Revision{Namespaces: t.edits.schemas}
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

func save(tx *sql.Tx, name iceberg.Name, r *Relation) error {
	if r == nil {
		_, err := tx.Exec(`DELETE FROM serac_relations WHERE schema_name = $1 AND name = $2`, name.Namespace, name.Table)
		return err
	}
	encoded, err := encode(r)
	if err == nil {
		_, err = tx.Exec(`INSERT INTO serac_relations (schema_name, name, definition, server) VALUES ($1, $2, $3, $4)
			ON CONFLICT (schema_name, name) DO UPDATE SET definition = excluded.definition, server = excluded.server`, name.Namespace, name.Table, encoded, r.Server)
	}
	return err
}

func (t *Transaction) end(ctx context.Context) {
	s := t.store
	t.locks.Release(func(string) bool { return false })
	s.scratch.Purge(ctx, t.scratch)
	s.catalog.Warehouse.Purge(ctx, s.leave(t))
	if t.hasEdited {
		t.hasEdited = false
		s.sweep(ctx)
	}
}

// doomedTables are purged when the last of their readers ends.
type doomedTables struct {
	tables  []*iceberg.Table
	readers map[*Transaction]*definitions
}

// leave forgets a transaction, and returns the dropped tables that nobody can read any more.
func (s *Store) leave(t *Transaction) (unread []*iceberg.Table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.reading, t)
	delete(s.newHeaps, t)
	if len(t.dropped) > 0 {
		s.doomed = append(s.doomed, doomedTables{t.dropped, maps.Clone(s.reading)})
	}
	s.doomed = slices.DeleteFunc(s.doomed, func(d doomedTables) bool {
		if delete(d.readers, t); len(d.readers) == 0 {
			unread = append(unread, d.tables...)
		}
		return len(d.readers) == 0
	})
	return unread
}
