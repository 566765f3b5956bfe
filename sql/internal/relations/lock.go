package relations

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"serac/iceberg"
	"serac/sql/internal/access"
	"serac/sql/internal/locks"
)

// A transaction locks the names that it edits, so that those who change the same table or schema take turns. It locks
// nothing that it merely relies on, such as the tables of a new view, the schema of a new table or the role that
// will own it: any login could then hold up the owners of those. conflict.go checks all that at the commit.

// errRestart ends an attempt at a statement that has taken a lock. What it has read so far may be from before the
// commit of the lock's last holder.
var errRestart = errors.New("the statement must start again")

// Statement says how a statement takes its locks.
type Statement struct {
	Waiter locks.Waiter
	// KeepsSnapshot is set if the statement cannot read the catalog again. It then fails with 40001 on a relation
	// that has changed since the snapshot.
	KeepsSnapshot bool
}

// Change runs a statement that edits the catalog. Each time that an attempt takes a new lock, its edits are undone and
// it runs again. So it must start with Read or Privileges.Refresh, and have no other effect until it has all its
// locks. Locks on what it has not edited are freed at the end.
func (t *Transaction) Change(ctx context.Context, statement Statement, attempt func() error) error {
	defer t.releaseUnusedLocks()
	t.statement = statement
	start := t.Savepoint()
	for {
		err := attempt()
		if !errors.Is(err, errRestart) {
			return err
		}
		t.undo(ctx, start)
	}
}

func relationLock(name iceberg.Name) string {
	return fmt.Sprintf("relation %q.%q", name.Namespace, name.Table)
}

func schemaLock(schema string) string { return fmt.Sprintf("schema %q", schema) }

// Lock locks some names, which need not exist, and must be called before a statement edits them. The caller must return
// its error to Change, since that may mean "start again".
func (t *Transaction) Lock(ctx context.Context, names ...iceberg.Name) error {
	var objects []string
	for _, name := range names {
		objects = append(objects, relationLock(name))
	}
	err := t.acquire(ctx, objects...)
	if !errors.Is(err, errRestart) || !t.statement.KeepsSnapshot {
		return err
	}
	latest, err := t.store.latest(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := t.checkUnchanged(ctx, latest, name); err != nil {
			return err
		}
	}
	return errRestart
}

// LockSchema is Lock for the name of a schema. It keeps nobody from the relations in it.
func (t *Transaction) LockSchema(ctx context.Context, schema string) error {
	return t.acquire(ctx, schemaLock(schema))
}

func (t *Transaction) acquire(ctx context.Context, objects ...string) error {
	objects = slices.DeleteFunc(objects, t.locks.Holds)
	if len(objects) == 0 {
		return nil
	}
	// In one order, so that two statements on the same objects cannot deadlock.
	slices.Sort(objects)
	for _, object := range slices.Compact(objects) {
		if err := t.locks.Acquire(ctx, object, t.statement.Waiter); err != nil {
			return err
		}
	}
	return errRestart
}

// SetOwner locks a relation, and gives it to another owner.
func (t *Transaction) SetOwner(ctx context.Context, r *Relation, owner access.ID) error {
	object := relationLock(r.Name)
	var err error
	if r.View != nil {
		// A view runs with its owner's privileges, so its text must be the one that the statement has seen.
		err = t.Lock(ctx, r.Name)
	} else {
		err = t.acquire(ctx, object)
	}
	if err != nil {
		return err
	}
	t.edits.ownerLocks = with(t.edits.ownerLocks, object, true)
	t.Privileges.SetOwner(r.Object(), owner)
	return nil
}

// SetSchemaOwner is SetOwner for a schema.
func (t *Transaction) SetSchemaOwner(ctx context.Context, schema string, owner access.ID) error {
	if err := t.LockSchema(ctx, schema); err != nil {
		return err
	}
	t.edits.ownerLocks = with(t.edits.ownerLocks, schemaLock(schema), true)
	t.Privileges.SetOwner(SchemaObject(schema), owner)
	return nil
}

func (t *Transaction) releaseUnusedLocks() {
	used := map[string]bool{}
	maps.Copy(used, t.edits.ownerLocks)
	for name := range t.edits.relations {
		used[relationLock(name)] = true
	}
	for schema := range t.edits.schemas {
		used[schemaLock(schema)] = true
	}
	t.locks.Release(func(object string) bool { return used[object] })
}
