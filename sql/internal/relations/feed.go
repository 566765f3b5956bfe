package relations

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/access"
)

// Feed is one version of a heap table that a subscription writes. Nobody else can, so it needs no lock.
type Feed struct {
	store    *Store
	relation *Relation
	// Scratch takes the files of a batch.
	Scratch *iceberg.Table
}

// NewFeed starts from a committed version.
func (s *Store) NewFeed(r *Relation) (*Feed, error) {
	if err := s.heaps.checkHere(r); err != nil {
		return nil, err
	}
	scratch, err := s.newScratchTable(r.Name, r.Columns)
	return &Feed{s, r, scratch}, err
}

// Scan takes columns of Scratch.
func (f *Feed) Scan(ctx context.Context, columns []row.Column, visit func(location string, position uint32, r row.Row) error) error {
	return f.store.heaps.engine.ScanHeap(ctx, *f.relation.Heap, f.ownColumns(columns), "", visit)
}

func (f *Feed) ownColumns(columns []row.Column) (own []row.Column) {
	for _, column := range columns {
		own = append(own, f.relation.Columns[f.relation.Column(column.Name)])
	}
	return own
}

// Read visits the rows of a location at some positions, which must rise.
func (f *Feed) Read(ctx context.Context, location string, columns []row.Column, positions iter.Seq[int64], visit func(position int64, r row.Row) error) error {
	next, stop := iter.Pull(positions)
	defer stop()
	wanted, more := next()
	err := f.store.heaps.engine.ScanHeap(ctx, *f.relation.Heap, f.ownColumns(columns), location, func(_ string, position uint32, r row.Row) (err error) {
		if more && int64(position) == wanted {
			err = visit(wanted, r)
			wanted, more = next()
		}
		return err
	})
	if err == nil && more {
		return fmt.Errorf("heap table %q has no row %d of version %s", f.relation.Name, wanted, location)
	}
	return err
}

// Stage writes the version that a change to Scratch makes.
func (f *Feed) Stage(ctx context.Context, change iceberg.Change) (*Feed, error) {
	unlock, err := f.store.heaps.lock(ctx, f.relation)
	if err != nil {
		return nil, err
	}
	defer unlock()
	next, err := f.store.heaps.write(ctx, f.relation, change)
	return &Feed{f.store, next, f.Scratch}, err
}

// FeedCommit is the part that heap tables have in the commit of a subscription's batch.
type FeedCommit struct {
	definitions *definitionStore
	versions    map[iceberg.Name]*Relation
}

// BeginFeeds must come just before the catalog's transaction, and End just after it. With a local catalog, new queries
// wait in between, so nothing there may use the network or Store. See Store for the lock order.
func (s *Store) BeginFeeds(feeds []*Feed) *FeedCommit {
	c := &FeedCommit{s.definitions, map[iceberg.Name]*Relation{}}
	for _, f := range feeds {
		c.versions[f.relation.Name] = f.relation
	}
	if len(c.versions) > 0 {
		c.definitions.beginCommit()
	}
	return c
}

// Record saves the versions in the catalog's transaction.
func (c *FeedCommit) Record(tx *sql.Tx) error {
	if len(c.versions) == 0 {
		return nil
	}
	return c.definitions.save(tx, c.versions)
}

// End shows the versions to queries if the transaction has committed. It must be called once in either case.
func (c *FeedCommit) End(committed bool) {
	if len(c.versions) == 0 {
		return
	}
	if committed {
		c.definitions.apply(c.versions)
	}
	c.definitions.endCommit()
}

// Reshape gives a subscription's table other columns, and a heap its feed. Nobody sees them until a write commits.
// The loosened columns, given by number, lose their constraints and defaults.
func (s *Store) Reshape(ctx context.Context, r *Relation, columns []row.Column, loosened []int) (next *Relation, _ *Feed, err error) {
	next = r.Draft()
	next.Columns = columns
	gone := func(id int) bool { return next.Field(id) < 0 || slices.Contains(loosened, next.Field(id)) }
	next.Constraints.forget(gone)
	if r.Heap != nil {
		unlock, err := s.heaps.lock(ctx, r)
		if err != nil {
			return nil, nil, err
		}
		defer unlock()
		if err := s.heaps.redefine(ctx, next); err != nil {
			return nil, nil, err
		}
		if err := s.heaps.engine.WidenHeapColumns(ctx, *next.Heap, slices.DeleteFunc(slices.Clone(next.Columns), func(c row.Column) bool {
			return r.Field(c.FieldID) < 0 || r.Columns[r.Field(c.FieldID)].Type == c.Type
		})); err != nil {
			return nil, nil, err
		}
		feed, err := s.NewFeed(next)
		return next, feed, err
	}
	properties := map[string]string{}
	if r.HasConstraints() {
		encoded, err := json.Marshal(next.Constraints)
		if properties[constraintsProperty] = string(encoded); err != nil {
			return nil, nil, err
		}
	}
	version, err := r.Iceberg.WithSchema(columns, properties)
	if err != nil {
		return nil, nil, err
	}
	next, err = ofIceberg(version)
	return next, nil, err
}

// Move renames a subscription's table, in one transaction with whatever also does. A new schema goes to the owner.
func (s *Store) Move(ctx context.Context, from, to iceberg.Name, owner access.ID, also func(*sql.Tx) error) error {
	return s.commitAlone(ctx, []iceberg.Name{to}, also, func(t *Editor) error {
		r, err := t.Load(ctx, from)
		switch {
		case err != nil:
			return err
		case r == nil:
			return pgerror.New(pgerror.UndefinedTable, "relation %q does not exist", from)
		case t.Has(to):
			return pgerror.New(pgerror.DuplicateTable, "relation %q already exists", to)
		case !t.HasSchema(to.Namespace):
			t.SetSchema(to.Namespace, true)
			t.Privileges.SetOwner(SchemaObject(to.Namespace), owner)
		}
		return t.renameWithChangeLog(ctx, r, to)
	})
}

// commitAlone makes and commits a subscription's edits, provided that no subscription has the guarded names. It takes
// no lock, so that no user can hold it up. An open transaction that conflicts with it fails at its own commit.
func (s *Store) commitAlone(ctx context.Context, guarded []iceberg.Name, also func(*sql.Tx) error, edit func(*Editor) error) error {
	t := s.Begin()
	defer t.Rollback(ctx)
	// Under the guard, no user's commit can come between the reading and the publishing.
	return s.subscriptions.Guard(ctx, guarded, func() error {
		if err := t.Read(ctx); err != nil {
			return err
		}
		if err := edit(&t.Editor); err != nil {
			return err
		}
		err := t.publish(context.WithoutCancel(ctx), also)
		t.keepFiles()
		return err
	})
}
