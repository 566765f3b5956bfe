package relations

import (
	"context"
	"maps"
	"slices"

	"serac/iceberg"
	"serac/internal/pgerror"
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

// validation compares a transaction's edits with the latest catalog.
type validation struct {
	*Editor
	// outcome is latest with the edits on top.
	latest, outcome *Snapshot
}

func (t *Transaction) checkConflicts(ctx context.Context, latest *Snapshot) error {
	// Saving the privileges checks them again, but an external catalog has been changed by then.
	if err := t.Privileges.Refresh(ctx); err != nil {
		return err
	}
	v := validation{&t.Editor, latest, latest.withEdits(t.edits)}
	if err := v.checkEditedNames(); err != nil {
		return err
	}
	if err := v.checkSchemas(); err != nil {
		return err
	}
	if err := v.checkEditedViews(ctx); err != nil {
		return err
	}
	if err := v.checkOtherViews(ctx); err != nil {
		return err
	}
	return t.checkReads(ctx, latest)
}

// holds reports whether a name has a version, or is free if that is nil. The snapshot must have no edits.
func (s *Snapshot) holds(name iceberg.Name, version *Relation) bool {
	switch {
	case version == nil:
		return !s.Has(name)
	case version.Iceberg != nil:
		return s.tables.IsCurrent(version.Iceberg)
	default:
		return sameDefinition(version, s.definitions.byName[name])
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

// checkUnchanged fails with 40001 if the latest catalog has another relation under a name. It passes an edited name,
// which checkEditedNames covers.
func (s *Snapshot) checkUnchanged(ctx context.Context, latest *Snapshot, name iceberg.Name) error {
	if _, edited := s.edits.relations[name]; edited {
		return nil
	}
	seen, err := s.Relation(ctx, name)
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

func (v validation) checkEditedNames() error {
	staying := map[string]bool{}
	for _, after := range v.edits.relations {
		if after != nil {
			staying[after.ID] = true
		}
	}
	for name := range v.edits.relations {
		switch before := v.before[name]; {
		case v.lost[name] || v.latest.holds(name, before):
		case before != nil && before.View != nil && !staying[before.ID] && !v.latest.Has(name):
			// The drops of two tables may cascade to the same view.
		default:
			return errChanged(name)
		}
	}
	return nil
}

// checkSchemas keeps a new relation and the drop of its schema from both being committed.
func (v validation) checkSchemas() error {
	errSchema := func(schema string) error {
		return errConcurrentUpdate().WithDetail("Another transaction has changed schema %q, or what is in it.", schema)
	}
	for name, after := range v.edits.relations {
		if after != nil && !v.outcome.HasSchema(name.Namespace) && !IsSystemSchema(name.Namespace) {
			return errSchema(name.Namespace)
		}
	}
	for schema, exists := range v.edits.schemas {
		isIn := func(name iceberg.Name) bool { return name.Namespace == schema }
		if v.latest.HasSchema(schema) != v.schemaExisted[schema] ||
			!exists && slices.ContainsFunc(v.outcome.Names(), isIn) {
			return errSchema(schema)
		}
	}
	return nil
}

// checkEditedViews fails if another transaction has dropped or altered what this one's views read.
func (v validation) checkEditedViews(ctx context.Context) error {
	for _, view := range v.edits.relations {
		if view == nil || view.View == nil {
			continue
		}
		for i, use := range view.View.Uses {
			input, err := v.outcome.Relation(ctx, use.target())
			if err != nil && !IsLost(err) {
				return err
			}
			if !view.View.meansTheSame(v.edits.viewInputs[view.ID][i], input) {
				return errChanged(use.target())
			}
		}
		if v.outcome.viewReads(view, view.Name, map[iceberg.Name]bool{}) {
			return errConcurrentUpdate().WithDetail(
				"With another transaction's change, view %q would depend on itself.", view.Name)
		}
	}
	return nil
}

// viewReads reports whether a relation, which may be nil, is a view that reads a name directly or through others.
func (s *Snapshot) viewReads(r *Relation, name iceberg.Name, visited map[iceberg.Name]bool) bool {
	if r == nil || r.View == nil || visited[r.Name] {
		return false
	}
	visited[r.Name] = true
	return slices.ContainsFunc(r.View.Uses, func(use Use) bool {
		input, _ := s.inMemory(use.target())
		return use.target() == name || s.viewReads(input, name, visited)
	})
}

// checkOtherViews fails if another transaction has made a view of what this one drops or alters.
func (v validation) checkOtherViews(ctx context.Context) error {
	for name, view := range v.latest.definitions.byName {
		if _, edited := v.edits.relations[name]; edited || view.View == nil {
			continue
		}
		followed, _ := v.outcome.inMemory(name)
		for i, use := range view.View.Uses {
			if _, edited := v.edits.relations[use.target()]; !edited {
				continue
			}
			after, err := v.outcome.Relation(ctx, followed.View.Uses[i].target())
			if err != nil {
				return err
			}
			before := v.before[use.target()]
			// A partitioned table follows its source as a replica does, whatever that means for the views of it.
			if before != nil && before.IsPartitioned() || after != nil && after.IsPartitioned() {
				continue
			}
			if v.lost[use.target()] || !view.View.meansTheSame(before, after) {
				return errConcurrentUpdate().WithDetail("Another transaction has made view %q depend on %q.",
					name, use.target())
			}
		}
	}
	return nil
}

// readSet has the relations that a serializable transaction has read.
type readSet struct {
	earlier map[iceberg.Name]*Relation
	// current belongs to the latest statement, which may still add to it.
	current map[iceberg.Name]*Relation
}

// TrackReads has a commit with edits fail if another transaction has changed what the statement reads. That makes the
// transaction serializable: it could have run entirely at the moment of its commit.
func (s *Scope) TrackReads() {
	if s.reads == nil {
		s.reads = &readSet{earlier: map[iceberg.Name]*Relation{}}
	}
	maps.Copy(s.reads.earlier, s.reads.current)
	s.reads.current = s.Opened()
}

func (t *Transaction) checkReads(ctx context.Context, latest *Snapshot) error {
	if t.reads == nil {
		return nil
	}
	maps.Copy(t.reads.earlier, t.reads.current)
	for name := range t.reads.earlier {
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
