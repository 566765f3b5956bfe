package relations

import (
	"context"
	"maps"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/syntax"
)

// A commit lays its edits over the latest catalog, and checks that the outcome holds together. If it does not, another
// transaction has committed first, and this one fails with 40001.

func errConcurrentUpdate() *pgerror.Error {
	return pgerror.New(pgerror.SerializationFailure, "could not serialize access due to concurrent update").
		WithHint("Run the transaction again.")
}

func errChanged(name iceberg.Name) error {
	return errConcurrentUpdate().WithDetail("Another transaction has changed relation %q.", name)
}

// latest returns the catalog as it is now, for comparison. It keeps no files from being deleted.
func (s *Store) latest(ctx context.Context) (*Transaction, error) {
	if _, err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	s.committing.RLock()
	defer s.committing.RUnlock()
	view, err := s.catalog.View(ctx)
	return &Transaction{store: s, view: view, own: s.own}, err
}

func (t *Transaction) withEdits(edits Edits) *Transaction {
	return &Transaction{store: t.store, view: t.view, own: t.own, edits: edits}
}

func (t *Transaction) checkConflicts(ctx context.Context, latest *Transaction) error {
	outcome := latest.withEdits(t.edits)
	// The commit checks these again, but an external catalog has been changed by then.
	if err := t.ReadAccess(ctx); err != nil {
		return err
	}
	if err := t.checkEditedNames(latest); err != nil {
		return err
	}
	if err := t.checkSchemas(latest, outcome); err != nil {
		return err
	}
	if err := t.checkEditedViews(ctx, outcome); err != nil {
		return err
	}
	if err := t.checkOtherViews(ctx, latest, outcome); err != nil {
		return err
	}
	return t.checkReads(ctx, latest)
}

// holds reports whether a name has a version, or is free if that is nil. The transaction must have no edits.
func (t *Transaction) holds(name iceberg.Name, version *Relation) bool {
	switch {
	case version == nil:
		return !t.Has(name)
	case version.Iceberg != nil:
		return t.view.Holds(version.Iceberg)
	default:
		return sameDefinition(version, t.own.byName[name])
	}
}

// sameDefinition compares a heap or view with a later relation, or nil. A view that has followed a rename is the same.
func sameDefinition(r, later *Relation) bool {
	switch {
	case later == nil || later.ID != r.ID:
		return false
	case r.View != nil:
		return r.View.Text == later.View.Text
	}
	// They are different values if another server's commit has made this one read all definitions again.
	before, beforeErr := encode(r)
	after, afterErr := encode(later)
	return beforeErr == nil && afterErr == nil && before == after
}

// checkUnchanged compares a name in the transaction's snapshot with the latest. An edited one has its check at the commit.
func (t *Transaction) checkUnchanged(ctx context.Context, latest *Transaction, name iceberg.Name) error {
	if _, edited := t.edits.relations[name]; edited {
		return nil
	}
	seen, err := t.Relation(ctx, name)
	switch {
	case IsLost(err):
		// Either the table is lost, or only the snapshot's version of it, after many commits.
		if _, err := latest.Relation(ctx, name); IsLost(err) {
			return nil
		}
	case err != nil:
		return err
	case latest.holds(name, seen):
		return nil
	}
	return errChanged(name)
}

func (t *Transaction) checkEditedNames(latest *Transaction) error {
	staying := map[string]bool{}
	for _, after := range t.edits.relations {
		if after != nil {
			staying[after.ID] = true
		}
	}
	for name := range t.edits.relations {
		switch before := t.before[name]; {
		case t.lost[name] || latest.holds(name, before):
		case before != nil && before.View != nil && !staying[before.ID] && !latest.Has(name):
			// The drops of two tables may cascade to the same view.
		default:
			return errChanged(name)
		}
	}
	return nil
}

// checkSchemas keeps a new relation and the drop of its schema from both being committed.
func (t *Transaction) checkSchemas(latest, outcome *Transaction) error {
	errSchema := func(schema string) error {
		return errConcurrentUpdate().WithDetail("Another transaction has changed schema %q, or what is in it.", schema)
	}
	for name, after := range t.edits.relations {
		if after != nil && !outcome.HasSchema(name.Namespace) && !IsSystemSchema(name.Namespace) {
			return errSchema(name.Namespace)
		}
	}
	for schema, exists := range t.edits.schemas {
		isIn := func(name iceberg.Name) bool { return name.Namespace == schema }
		if latest.HasSchema(schema) != t.schemaExisted[schema] || !exists && slices.ContainsFunc(outcome.Names(), isIn) {
			return errSchema(schema)
		}
	}
	return nil
}

// checkEditedViews sees that nobody has dropped or reshaped what the transaction's views read.
func (t *Transaction) checkEditedViews(ctx context.Context, outcome *Transaction) error {
	for _, view := range t.edits.relations {
		if view == nil || view.View == nil {
			continue
		}
		for i, use := range view.View.Uses {
			input, err := outcome.Relation(ctx, use.target())
			if err != nil && !IsLost(err) {
				return err
			}
			if !view.View.survives(t.edits.viewInputs[view.ID][i], input) {
				return errChanged(use.target())
			}
		}
		if outcome.reads(view, view.Name, map[iceberg.Name]bool{}) {
			return errConcurrentUpdate().WithDetail("With another transaction's change, view %q would depend on itself.", view.Name)
		}
	}
	return nil
}

// reads reports whether a relation, which may be nil, is a view that reads a name directly or through others.
func (t *Transaction) reads(r *Relation, name iceberg.Name, visited map[iceberg.Name]bool) bool {
	if r == nil || r.View == nil || visited[r.Name] {
		return false
	}
	visited[r.Name] = true
	return slices.ContainsFunc(r.View.Uses, func(use Use) bool {
		input, _ := t.inMemory(use.target())
		return use.target() == name || t.reads(input, name, visited)
	})
}

// checkOtherViews sees that nobody has made a view of what the transaction drops or reshapes.
func (t *Transaction) checkOtherViews(ctx context.Context, latest, outcome *Transaction) error {
	for name, view := range latest.own.byName {
		if _, edited := t.edits.relations[name]; edited || view.View == nil {
			continue
		}
		followed, _ := outcome.inMemory(name)
		for i, use := range view.View.Uses {
			if _, edited := t.edits.relations[use.target()]; !edited {
				continue
			}
			after, err := outcome.Relation(ctx, followed.View.Uses[i].target())
			if err != nil {
				return err
			}
			before := t.before[use.target()]
			// A partitioned table follows its source as a replica does, whatever that means for the views of it.
			if before != nil && before.IsPartitioned() || after != nil && after.IsPartitioned() {
				continue
			}
			if t.lost[use.target()] || !view.View.survives(before, after) {
				return errConcurrentUpdate().WithDetail("Another transaction has made view %q depend on %q.", name, use.target())
			}
		}
	}
	return nil
}

// survives reports whether a view that was made for one version of a relation means the same on another. Either is nil
// if there is none.
func (v *View) survives(before, after *Relation) bool {
	if before == nil {
		return true // another engine had dropped it already
	}
	if after == nil || after.ID != before.ID || len(after.Columns) < len(before.Columns) {
		return false
	}
	same := func(a, b row.Column) bool {
		return a.Name == b.Name && a.Postgres.OID == b.Postgres.OID && a.Postgres.Modifier == b.Postgres.Modifier
	}
	if !slices.EqualFunc(before.Columns, after.Columns[:len(before.Columns)], same) {
		return false
	}
	if len(after.Columns) == len(before.Columns) {
		return true
	}
	widens, err := v.TakesUpNewColumns()
	return err == nil && !widens
}

// TakesUpNewColumns reports whether a column that is added to one of the view's relations may change its meaning.
func (v *View) TakesUpNewColumns() (bool, error) {
	statement, err := v.Query()
	if err != nil {
		return false, err
	}
	return syntax.Contains(statement, func(node *pg_query.Node) bool {
		return node.GetAStar() != nil || node.GetJoinExpr().GetIsNatural()
	}), nil
}

// TrackReads has a commit with edits fail if another transaction has changed what the statement reads. That makes the
// transaction serializable: it could have run entirely at the moment of its commit.
func (s *Scope) TrackReads() {
	t := s.Transaction
	if t.tracksReads() {
		maps.Copy(t.tracked, t.lastTracked.Opened())
	} else {
		t.tracked = map[iceberg.Name]*Relation{}
	}
	t.lastTracked = s
}

func (t *Transaction) tracksReads() bool { return t.lastTracked != nil }

func (t *Transaction) checkReads(ctx context.Context, latest *Transaction) error {
	if !t.tracksReads() {
		return nil
	}
	maps.Copy(t.tracked, t.lastTracked.Opened())
	for name := range t.tracked {
		// A subscription reads nothing here, so its batches cannot close a cycle of dependencies.
		err := t.store.subscriptions.CheckWritable(ctx, name)
		if hasCode(err, pgerror.ObjectInUse) {
			continue
		}
		if err != nil {
			return err
		}
		if err := t.checkUnchanged(ctx, latest, name); err != nil {
			return err
		}
	}
	return nil
}
