package relations

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"

	"serac/iceberg"
	"serac/internal/row"
	"serac/sql/internal/query"
)

// CreateTable makes an empty table without constraints, which the scope's role owns. It is a heap if inIceberg is nil.
func (s *Scope) CreateTable(ctx context.Context, name iceberg.Name, columns []row.Column, inIceberg *iceberg.Options) (*Relation, error) {
	table, err := s.createTable(ctx, name, columns, inIceberg)
	if err == nil {
		s.RequireCreate(name.Namespace)
		s.SetOwner(table.Object(), s.Role)
	}
	return table, err
}

// CreateView adds a view, which the scope's role owns.
func (s *Scope) CreateView(ctx context.Context, view *Relation) error {
	view.ID = rand.Text()
	s.RequireCreate(view.Name.Namespace)
	s.SetOwner(view.Object(), s.Role)
	return s.Set(ctx, view.Name, view)
}

// Drop removes a table or view, its grants and its adjusted values.
func (t *Transaction) Drop(ctx context.Context, name iceberg.Name) error {
	// If it cannot be loaded, Set decides whether it can be dropped all the same.
	if r, _ := t.Relation(ctx, name); r != nil {
		if t.dropGrants(ctx, r); t.Has(r.Adjustments()) {
			if err := t.Set(ctx, r.Adjustments(), nil); err != nil {
				return err
			}
		}
	}
	return t.Set(ctx, name, nil)
}

func (t *Transaction) createTable(ctx context.Context, name iceberg.Name, columns []row.Column, inIceberg *iceberg.Options) (*Relation, error) {
	if inIceberg == nil {
		return t.newHeap(ctx, &Relation{ID: rand.Text(), Name: name, Columns: iceberg.NumberFields(columns, 0)})
	}
	layout, properties := inIceberg.Applied(iceberg.Layout{})
	table, err := t.store.catalog.Warehouse.NewTableWith(name, columns, layout)
	if err == nil && len(properties) > 0 {
		table, err = table.WithSchema(table.Columns, properties)
	}
	if err != nil {
		return nil, err
	}
	return t.Redefine(ctx, &Relation{Name: name, Columns: table.Columns, Iceberg: table})
}

func lastField(columns []row.Column, last int) int {
	for _, column := range columns {
		last = max(last, column.LastFieldID())
	}
	return last
}

// newHeap puts an empty heap under a table.
func (t *Transaction) newHeap(ctx context.Context, r *Relation) (*Relation, error) {
	next := r.Draft()
	next.Heap = &query.Heap{ID: rand.Text(), LastField: lastField(r.Columns, 0)}
	next.LastWrite = nil
	if err := t.CheckHere(r); err != nil {
		return nil, err
	}
	next.Server = t.store.member.Name()
	if err := t.createHeap(ctx, next); err != nil {
		return nil, err
	}
	return next, t.Set(ctx, next.Name, next)
}

// Redefine gives a table the columns and constraints of a draft. A column without a field id is new, and NULL.
func (t *Transaction) Redefine(ctx context.Context, draft *Relation) (*Relation, error) {
	if draft.Iceberg != nil {
		constraints, err := json.Marshal(draft.Constraints)
		if err != nil {
			return nil, err
		}
		version, err := draft.Iceberg.StageSchema(ctx, draft.Columns, map[string]string{constraintsProperty: string(constraints)})
		if err != nil {
			return nil, err
		}
		return t.setVersion(ctx, version)
	}
	if err := t.changeHeap(ctx, draft, func() error { return t.store.redefineHeap(ctx, draft) }); err != nil {
		return nil, err
	}
	return draft, t.Set(ctx, draft.Name, draft)
}

func (s *Store) redefineHeap(ctx context.Context, draft *Relation) error {
	if err := s.checkHere(draft); err != nil {
		return err
	}
	heap := *draft.Heap
	draft.Columns = iceberg.NumberFields(draft.Columns, heap.LastField)
	added := slices.DeleteFunc(slices.Clone(draft.Columns), func(column row.Column) bool { return column.FieldID <= heap.LastField })
	heap.LastField = lastField(added, heap.LastField)
	draft.Heap = &heap
	return s.engine.AddHeapColumns(ctx, heap, added)
}

func (t *Transaction) setVersion(ctx context.Context, version *iceberg.Table) (*Relation, error) {
	t.edits.staged = append(slices.Clip(t.edits.staged), version)
	r, err := ofIceberg(version)
	if err != nil {
		return nil, err
	}
	return r, t.Set(ctx, r.Name, r)
}

// Rename moves a table or view. The views that use it go on reading it under the name in their text.
func (t *Transaction) Rename(ctx context.Context, r *Relation, name iceberg.Name) error {
	moved := r.Draft()
	moved.Name = name
	if r.Iceberg != nil {
		moved.Iceberg = r.Iceberg.Renamed(name)
	}
	if _, checked := t.edits.viewInputs[r.ID]; r.View != nil && !checked {
		if err := t.recordInputs(ctx, r); err != nil {
			return err
		}
	}
	if err := t.set(ctx, r.Name, nil); err != nil {
		return err
	}
	if err := t.set(ctx, name, moved); err != nil {
		return err
	}
	for viewName, view := range t.edits.relations {
		if view.uses(r.Name) {
			t.edits.relations = with(t.edits.relations, viewName, view.following(r.Name, name))
		}
	}
	t.edits.renames = append(slices.Clip(t.edits.renames), rename{r.Name, name})
	return nil
}

// Truncate empties a table.
func (t *Transaction) Truncate(ctx context.Context, r *Relation) error {
	if r.Iceberg == nil {
		_, err := t.newHeap(ctx, r)
		return err
	}
	version, err := iceberg.Change{Table: r.Iceberg, Replace: true}.Stage(ctx)
	if err == nil {
		_, err = t.setVersion(ctx, version)
	}
	return err
}
