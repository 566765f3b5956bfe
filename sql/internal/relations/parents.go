package relations

// A query of a partitioned table, or of one that others inherit from, reads several replicas. No row is stored twice:
// the list of those replicas is a view without a text, which the subscription keeps up to date, and which outlasts it.
//
// A partitioned table has no replica, so its view has its name. An inheritance parent is a replica itself, and
// its view stands in the schema serac, under the replica's id.

import (
	"context"
	"crypto/rand"
	"reflect"
	"slices"
	"strings"

	"serac/iceberg"
	"serac/internal/catalogdb"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/access"
)

// Parent is what such a view has in place of a text.
type Parent struct {
	// Subscription and SourceID are the ids of the subscription that keeps it, and of the table on the source.
	Subscription string `json:"subscription"`
	SourceID     string `json:"source_id"`
	// Replica is the name of an inheritance parent, and zero for a partitioned table.
	Replica  iceberg.Name `json:"replica,omitzero"`
	Children []Child      `json:"children,omitempty"`
	// Lacks has the source's names of the children that have no replica.
	Lacks []string `json:"lacks,omitempty"`
	// Retired is set once the source is gone from the publications.
	Retired bool `json:"retired,omitempty"`
}

// Child is a replica under a parent. Its ID tells it from a later table of its name.
type Child struct {
	Name iceberg.Name `json:"name"`
	ID   string       `json:"id"`
}

// IsPartitioned reports whether the relation is the view of a partitioned table.
func (r *Relation) IsPartitioned() bool {
	return r.View != nil && r.View.Parent != nil && r.View.Parent.Replica == iceberg.Name{}
}

// childrenView names the view of the tables that inherit from a replica.
func (r *Relation) childrenView() iceberg.Name {
	return iceberg.Name{Namespace: AdjustedValues.Namespace, Table: "children_" + strings.ToLower(strings.ReplaceAll(r.ID, "-", ""))}
}

// ParentChange is a parent as a subscription has found it on its source.
type ParentChange struct {
	Name                   iceberg.Name
	Partitioned            bool
	Subscription, SourceID string
	Columns                []row.Column
	Children               []iceberg.Name
	Lacks                  []string
}

// commitIfChanged tries the edit first, since nearly every session of a subscription finds its parents as they were.
func (s *Store) commitIfChanged(ctx context.Context, edit func(*Transaction) error) error {
	trial := s.Begin()
	defer trial.Rollback(ctx)
	if err := trial.Read(ctx); err != nil {
		return err
	}
	if err := edit(trial); err != nil || !trial.HasEdits() {
		return err
	}
	return s.commitAlone(ctx, nil, catalogdb.Nothing, edit)
}

// SetParent makes or replaces a parent's view. A new view and a new schema go to the owner.
func (s *Store) SetParent(ctx context.Context, owner access.ID, change ParentChange) error {
	return s.commitIfChanged(ctx, func(t *Transaction) error {
		parent := &Parent{Subscription: change.Subscription, SourceID: change.SourceID, Lacks: change.Lacks}
		for _, name := range change.Children {
			// A child that cannot be loaded fails the queries that read it.
			child := Child{Name: name}
			if r, _ := t.Load(ctx, name); r != nil {
				child.ID = r.ID
			}
			parent.Children = append(parent.Children, child)
		}
		view := &Relation{Name: change.Name, Columns: change.Columns, View: &View{Parent: parent}}
		if change.Partitioned {
			return t.setPartitioned(ctx, owner, view)
		}
		replica, err := t.Relation(ctx, change.Name)
		if replica == nil {
			return err
		}
		parent.Replica = change.Name
		view.Name = replica.childrenView()
		return t.setParentView(ctx, view)
	})
}

func (t *Transaction) setPartitioned(ctx context.Context, owner access.ID, view *Relation) error {
	existing, err := t.Relation(ctx, view.Name)
	switch {
	case err != nil:
		return err
	case existing == nil:
		return t.addPartitioned(ctx, owner, view)
	case existing.View != nil && existing.View.Parent == nil:
		return nil // its user has written a view of the partitions, and may want it as it is
	case existing.IsPartitioned() && t.isOwner(owner, existing):
		return t.setParentView(ctx, view)
	}
	return pgerror.New(pgerror.DuplicateTable, "its partitions cannot be read as one, since %s %q has its name", existing.Kind(), view.Name).
		WithHint("Drop or rename that, and run serac.sync.")
}

// addPartitioned renames the view that the source's table has had, so that its grants and dependents follow.
func (t *Transaction) addPartitioned(ctx context.Context, owner access.ID, view *Relation) error {
	if schema := view.Name.Namespace; !t.HasSchema(schema) {
		t.SetSchema(schema, true)
		t.SetOwner(SchemaObject(schema), owner)
	}
	wanted := view.View.Parent
	for _, former := range t.parentViews() {
		if found := former.View.Parent; former.IsPartitioned() && found.Subscription == wanted.Subscription && found.SourceID == wanted.SourceID {
			if err := t.Rename(ctx, former, view.Name); err != nil {
				return err
			}
			return t.setParentView(ctx, view)
		}
	}
	view.ID = rand.Text()
	t.SetOwner(view.Object(), owner)
	return t.Set(ctx, view.Name, view)
}

// setParentView keeps the id of the view that it replaces, and so its grants.
func (t *Transaction) setParentView(ctx context.Context, view *Relation) error {
	existing, err := t.Relation(ctx, view.Name)
	switch {
	case err != nil:
		return err
	case existing == nil:
		view.ID = rand.Text()
	case reflect.DeepEqual(existing.View, view.View) && slices.Equal(existing.Columns, view.Columns):
		return nil
	default:
		view.ID = existing.ID
	}
	return t.Set(ctx, view.Name, view)
}

func (t *Transaction) isOwner(role access.ID, r *Relation) bool {
	state := t.Access()
	return state.HasPrivilegesOf(role, state.ACL(r.Object()).Owner)
}

// parentViews are as they were committed.
func (t *Transaction) parentViews() (views []*Relation) {
	for _, r := range t.own.byName {
		if r.View != nil && r.View.Parent != nil {
			views = append(views, r)
		}
	}
	return views
}

// RetireParents takes a subscription's id, its replicas, and the names of the parents that its source has now. Any other
// replica loses its children. The view of any other partitioned table stays, as the replicas of dropped tables do.
func (s *Store) RetireParents(ctx context.Context, id string, replicas, current []iceberg.Name) error {
	return s.commitIfChanged(ctx, func(t *Transaction) error {
		for _, view := range t.parentViews() {
			var err error
			switch parent := view.View.Parent; {
			case view.IsPartitioned() && parent.Subscription == id && !parent.Retired && !slices.Contains(current, view.Name):
				retired := view.Draft()
				retired.View = &View{Parent: new(*parent)}
				retired.View.Parent.Retired = true
				err = t.Set(ctx, view.Name, retired)
			case slices.Contains(replicas, parent.Replica) && !slices.Contains(current, parent.Replica):
				err = t.Set(ctx, view.Name, nil)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// DropParents drops a role's partitioned tables of some names, which replicas are about to take. The views that use them then read those.
func (s *Store) DropParents(ctx context.Context, owner access.ID, names []iceberg.Name) error {
	return s.commitIfChanged(ctx, func(t *Transaction) error {
		for _, name := range names {
			if r := t.own.byName[name]; r != nil && r.IsPartitioned() && t.isOwner(owner, r) {
				if err := t.Drop(ctx, name); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
