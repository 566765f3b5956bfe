package relations

import (
	"context"
	"maps"
	"slices"
	"time"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/locks"
)

// DefaultSchema always exists.
const DefaultSchema = access.DefaultSchema

// Transaction is a reading of the catalog, and the edits on top of it. It is not safe for concurrent use.
type Transaction struct {
	store *Store
	view  *iceberg.View
	own   *definitions
	// access is as committed. accessAtRead is of the same moment as own, which access may be ahead of.
	access, accessAtRead *access.State

	firstRead time.Time

	locks *locks.Owner
	// statement is the latest that changes something.
	statement Statement
	edits     Edits
	// before has, for each edited name, what the catalog had under it. That is nil for a table that is lost.
	before map[iceberg.Name]*Relation
	lost   map[iceberg.Name]bool
	// schemaExisted says the same of each edited schema.
	schemaExisted map[string]bool
	// hasEdited stays set after a rollback, which may leave heaps to sweep.
	hasEdited bool
	// tracked are the names that a serializable transaction has read, but for those in its lastTracked statement.
	tracked     map[iceberg.Name]*Relation
	lastTracked *Scope
	// The folders of these tables are deleted at the end.
	scratch, dropped []*iceberg.Table
}

// Edits are a transaction's changes up to some point. They never change, so they serve as a savepoint.
type Edits struct {
	// relations has nil for a dropped name, and schemas false.
	relations map[iceberg.Name]*Relation
	schemas   map[string]bool
	// renames are in order. The views that are not among relations follow them when they are read.
	renames []rename
	// viewInputs has, by the id of each edited view, the relations that its Uses stood for when it was checked.
	viewInputs map[string][]*Relation
	// ownerLocks are the locks on objects whose owner has changed.
	ownerLocks map[string]bool
	staged     []*iceberg.Table
	access     access.Edits
}

type rename struct{ from, to iceberg.Name }

// Begin starts a transaction, which must end with Commit or Rollback.
func (s *Store) Begin() *Transaction {
	return &Transaction{
		store: s, locks: s.Locks.NewOwner(),
		before: map[iceberg.Name]*Relation{}, lost: map[iceberg.Name]bool{}, schemaExisted: map[string]bool{},
	}
}

// HasRead reports whether Read has been called.
func (t *Transaction) HasRead() bool { return t.view != nil }

// HasEdits reports whether a commit would change anything.
func (t *Transaction) HasEdits() bool { return t.edits.changesNames() || !t.edits.access.IsEmpty() }

func (e Edits) changesNames() bool { return len(e.relations)+len(e.schemas) > 0 }

// Read catches up with all commits.
func (t *Transaction) Read(ctx context.Context) error {
	for {
		if err := t.read(ctx); err != nil {
			return err
		}
		// Another server may have changed the definitions, and the tables with them.
		if current, err := t.store.catchUp(ctx); err != nil || current == nil || current.version == t.own.version {
			return err
		}
	}
}

func (t *Transaction) read(ctx context.Context) error {
	s, began := t.store, time.Now()
	s.committing.RLock()
	defer s.committing.RUnlock()
	view, err := s.catalog.View(ctx)
	if err == nil {
		// After the view, so that a table that a subscription has just made comes with its owner.
		err = t.ReadAccess(ctx)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.view == nil {
		t.firstRead = began
	}
	t.view, t.own, s.reading[t] = view, s.own, s.own
	t.accessAtRead = t.access
	return nil
}

// Has reports whether a table or view has the name.
func (t *Transaction) Has(name iceberg.Name) bool {
	if r, edited := t.edits.relations[name]; edited {
		return r != nil
	}
	return t.own.byName[name] != nil || t.view.Has(name)
}

// inMemory knows all names but those of the Iceberg tables that the transaction has not edited.
func (t *Transaction) inMemory(name iceberg.Name) (r *Relation, known bool) {
	if r, edited := t.edits.relations[name]; edited {
		return r, true
	}
	r = t.own.byName[name]
	for _, renamed := range t.edits.renames {
		if r.uses(renamed.from) {
			r = r.following(renamed.from, renamed.to)
		}
	}
	return r, r != nil
}

// uses reports whether a relation, which may be nil, is a view that reads a name directly.
func (r *Relation) uses(name iceberg.Name) bool {
	return r != nil && r.View != nil && slices.ContainsFunc(r.View.Uses, func(u Use) bool { return u.target() == name })
}

// Load is Relation with the warehouse's errors as they are.
func (t *Transaction) Load(ctx context.Context, name iceberg.Name) (*Relation, error) {
	if r, known := t.inMemory(name); known || !t.view.Has(name) {
		return r, nil
	}
	table, err := t.view.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	return ofIceberg(table)
}

// Relation returns nil if nothing has the name.
func (t *Transaction) Relation(ctx context.Context, name iceberg.Name) (*Relation, error) {
	r, err := t.Load(ctx, name)
	if iceberg.IsLost(err) {
		return nil, pgerror.New(pgerror.UndefinedFile, "the metadata of table %q is missing or damaged", name).WithDetail("%v", err).
			WithHint("If this transaction is more than 100 commits old, start a new one. Otherwise put the warehouse's files back, run serac.resync if it is a replica, or drop the table.")
	}
	if err != nil {
		return nil, pgerror.New(pgerror.IOError, "could not load table %q: %v", name, err)
	}
	return r, nil
}

// IsLost reports whether an error is about a table whose metadata is missing. It can still be dropped.
func IsLost(err error) bool { return hasCode(err, pgerror.UndefinedFile) }

// Names lists all tables and views in order.
func (t *Transaction) Names() []iceberg.Name {
	names := slices.AppendSeq(slices.AppendSeq(slices.Collect(t.view.Names()), maps.Keys(t.own.byName)), maps.Keys(t.edits.relations))
	slices.SortFunc(names, iceberg.Name.Compare)
	return slices.DeleteFunc(slices.Compact(names), func(name iceberg.Name) bool { return !t.Has(name) })
}

// Dependents lists the views that use a relation directly.
func (t *Transaction) Dependents(name iceberg.Name) (views []*Relation) {
	for _, candidate := range t.Names() {
		if r, _ := t.inMemory(candidate); r.uses(name) {
			views = append(views, r)
		}
	}
	return views
}

// HasSchema reports whether a schema exists.
func (t *Transaction) HasSchema(schema string) bool {
	if exists, edited := t.edits.schemas[schema]; edited {
		return exists
	}
	return schema == DefaultSchema || t.view.Namespaces[schema]
}

// Schemas lists all schemas in order.
func (t *Transaction) Schemas() []string {
	schemas := slices.AppendSeq(slices.AppendSeq([]string{DefaultSchema}, maps.Keys(t.view.Namespaces)), maps.Keys(t.edits.schemas))
	slices.Sort(schemas)
	return slices.DeleteFunc(slices.Compact(schemas), func(schema string) bool { return !t.HasSchema(schema) })
}

func with[K comparable, V any](entries map[K]V, key K, value V) map[K]V {
	changed := make(map[K]V, len(entries)+1)
	maps.Copy(changed, entries)
	changed[key] = value
	return changed
}

// SetSchema makes or drops a schema.
func (t *Transaction) SetSchema(schema string, exists bool) {
	if _, edited := t.edits.schemas[schema]; !edited {
		t.schemaExisted[schema] = t.HasSchema(schema)
	}
	t.edits.schemas = with(t.edits.schemas, schema, exists)
	t.forgetACL(SchemaObject(schema))
}

// Set gives a name to a relation, or drops it if that is nil. A view must fit the relations that it reads, as they are now.
func (t *Transaction) Set(ctx context.Context, name iceberg.Name, r *Relation) error {
	if r != nil && r.View != nil {
		if err := t.recordInputs(ctx, r); err != nil {
			return err
		}
	}
	return t.set(ctx, name, r)
}

func (t *Transaction) set(ctx context.Context, name iceberg.Name, r *Relation) error {
	if err := t.CheckHere(r); err != nil {
		return err
	}
	if _, edited := t.edits.relations[name]; !edited {
		before, err := t.Relation(ctx, name)
		if err != nil && !IsLost(err) {
			return err
		}
		t.before[name] = before
		t.lost[name] = IsLost(err)
	}
	t.edits.relations = with(t.edits.relations, name, r)
	t.hasEdited = true
	return nil
}

func (t *Transaction) recordInputs(ctx context.Context, view *Relation) error {
	var inputs []*Relation
	for _, use := range view.View.Uses {
		input, err := t.Relation(ctx, use.target())
		if err != nil && !IsLost(err) {
			return err
		}
		inputs = append(inputs, input)
	}
	t.edits.viewInputs = with(t.edits.viewInputs, view.ID, inputs)
	return nil
}

// Edits returns the point that the transaction is at.
func (t *Transaction) Edits() Edits { return t.edits }

// RollbackTo returns to an earlier point, and frees the locks that were taken since.
func (t *Transaction) RollbackTo(ctx context.Context, point Edits) {
	t.undo(ctx, point)
	t.releaseUnusedLocks()
}

func (t *Transaction) undo(ctx context.Context, point Edits) {
	t.store.catalog.Warehouse.Abandon(ctx, t.edits.staged[len(point.staged):])
	t.edits = point
}
