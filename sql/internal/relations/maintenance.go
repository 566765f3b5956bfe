package relations

import (
	"context"
	"errors"
	"time"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/locks"
)

// OldestQuery returns when the oldest open transaction first read the catalog, or else the present.
func (s *Store) OldestQuery() time.Time { return s.oldestQueryBut(nil) }

func (s *Store) oldestQueryBut(own *Transaction) time.Time {
	return s.member.OldestQuery(s.oldestQueryHere(own))
}

func (s *Store) oldestQueryHere(own *Transaction) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	oldest := time.Now()
	for t := range s.reading {
		if t != own && t.firstRead.Before(oldest) {
			oldest = t.firstRead
		}
	}
	return oldest
}

// Vacuum does chores on an Iceberg table that no subscription feeds.
func (s *Store) Vacuum(ctx context.Context, name iceberg.Name, chores iceberg.Chores, waiter locks.Waiter) error {
	t := s.Begin()
	defer t.Rollback(ctx)
	if err := t.locks.Acquire(ctx, relationLock(name), waiter); err != nil {
		return err
	}
	if err := t.Read(ctx); err != nil {
		return err
	}
	r, err := t.Relation(ctx, name)
	if r == nil || r.Iceberg == nil {
		return err
	}
	if chores.Sweep {
		// No subscription may take the table and write to it meanwhile.
		if err := s.guard(ctx, []iceberg.Name{name}, func() error { return s.expireAndSweep(ctx, t, r.Iceberg) }); err != nil {
			return err
		}
		if err := t.Read(ctx); err != nil {
			return err
		}
		if r, err = t.Relation(ctx, name); r == nil {
			return err
		}
	}
	chores.Sweep = false
	compaction, err := s.catalog.Tend(ctx, r.Iceberg, chores, time.Time{})
	if compaction == nil {
		return err
	}
	defer compaction.Close()
	change, err := compaction.Rebase(ctx, r.Iceberg)
	var version *iceberg.Table
	if err == nil {
		version, err = change.Stage(ctx)
	}
	if err != nil {
		compaction.Discard(ctx)
		return err
	}
	if _, err := t.setVersion(ctx, version); err != nil {
		return err
	}
	err = t.Commit(ctx)
	// The files stay if the commit is in doubt.
	t.edits = Edits{}
	return err
}

func (s *Store) expireAndSweep(ctx context.Context, own *Transaction, version *iceberg.Table) (err error) {
	if version.HasExpired() {
		version, err = s.catalog.Expire(ctx, version)
	}
	if err == nil {
		_, err = s.catalog.Tend(ctx, version, iceberg.Chores{Sweep: true}, s.oldestQueryBut(own))
	}
	return err
}

// SetOptions commits at once, beside any subscription or transaction that is writing the table.
func (s *Store) SetOptions(ctx context.Context, name iceberg.Name, options iceberg.Options) error {
	for {
		view, err := s.catalog.View(ctx)
		if err != nil {
			return err
		}
		// A subscription may have renamed it since the statement began.
		if !view.Has(name) {
			return pgerror.New(pgerror.UndefinedTable, "relation %q does not exist", name)
		}
		table, err := view.Table(ctx, name)
		if err == nil {
			err = s.catalog.SetOptions(ctx, table, options)
		}
		if !errors.Is(err, iceberg.ErrConflict) {
			return err
		}
	}
}
