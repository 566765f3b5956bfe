package relations

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"serac/iceberg"
	"serac/internal/catalogdb"
)

// definitions are the heap tables and views as of one commit. They never change.
type definitions struct {
	byName map[iceberg.Name]*Relation
	// version counts all commits to a shared catalog that have changed definitions. It is unknownVersion unless they
	// were read from there. writes counts only the commits of users' transactions.
	version, writes int64
}

const unknownVersion = -1

// definitionStore keeps the definitions in the table serac_relations, and the latest in memory.
//
// A snapshot needs the definitions and the list of Iceberg tables as of the same commit. There are two ways to that:
//
//   - A server that is alone has its catalog in a local file. Each commit keeps snapshots out, by the lock recording,
//     until it has changed both the file and the memory.
//   - A shared catalog is across the network, and other servers commit to it. No lock is held. Each commit raises a
//     version there, and a snapshot is taken again if that has changed meanwhile.
type definitionStore struct {
	db     *sql.DB
	shared bool

	recording sync.RWMutex
	latest    atomic.Pointer[definitions]
}

func openDefinitions(ctx context.Context, db *sql.DB, shared bool) (*definitionStore, error) {
	d := &definitionStore{db: db, shared: shared}
	byName, err := d.load(ctx)
	d.latest.Store(&definitions{byName: byName, version: unknownVersion})
	return d, err
}

func (d *definitionStore) load(ctx context.Context) (map[iceberg.Name]*Relation, error) {
	byName := map[iceberg.Name]*Relation{}
	return byName, catalogdb.Each(ctx, d.db, func(rows *sql.Rows) (err error) {
		var name iceberg.Name
		var encoded []byte
		if err := rows.Scan(&name.Namespace, &name.Table, &encoded); err != nil {
			return err
		}
		byName[name], err = decode(name, encoded)
		return err
	}, `SELECT schema_name, name, definition FROM serac_relations`)
}

// catchUp reads the definitions of a shared catalog again if its version has changed, and returns that version.
func (d *definitionStore) catchUp(ctx context.Context) (version int64, err error) {
	for {
		known := d.latest.Load()
		// The counts come first. After a commit in between they are too low, and the next call reads again.
		loaded := &definitions{}
		err := d.db.QueryRowContext(ctx, `SELECT version, writes FROM serac_definitions`).
			Scan(&loaded.version, &loaded.writes)
		if err != nil || loaded.version == known.version {
			return loaded.version, err
		}
		loaded.byName, err = d.load(ctx)
		if err != nil {
			return 0, err
		}
		// What another goroutine has stored meanwhile may be newer, and must not be replaced.
		if d.latest.CompareAndSwap(known, loaded) {
			return loaded.version, nil
		}
	}
}

// catchUpFully is like catchUp, but first waits for a commit to a shared catalog whose reply was lost, and which may
// yet take effect.
func (d *definitionStore) catchUpFully(ctx context.Context) error {
	if !d.shared {
		return nil
	}
	if err := catalogdb.Transact(ctx, d.db, catalogdb.Nothing); err != nil {
		return err
	}
	_, err := d.catchUp(ctx)
	return err
}

// beginCommit keeps new snapshots out until endCommit, unless the catalog is shared. Call the two around the catalog's
// transaction that saves definitions.
func (d *definitionStore) beginCommit() {
	if !d.shared {
		d.recording.Lock()
	}
}

func (d *definitionStore) endCommit() {
	if !d.shared {
		d.recording.Unlock()
	}
}

// save writes changed relations. It deletes the definition under a name that now has none, or has an Iceberg table.
func (d *definitionStore) save(tx *sql.Tx, changed map[iceberg.Name]*Relation) error {
	for name, r := range changed {
		if err := saveDefinition(tx, name, r); err != nil {
			return err
		}
	}
	if !d.shared {
		return nil
	}
	_, err := tx.Exec(`UPDATE serac_definitions SET version = version + 1`)
	return err
}

func saveDefinition(tx *sql.Tx, name iceberg.Name, r *Relation) error {
	if r == nil || r.Iceberg != nil {
		_, err := tx.Exec(`DELETE FROM serac_relations WHERE schema_name = $1 AND name = $2`,
			name.Namespace, name.Table)
		return err
	}
	encoded, err := encode(r)
	if err != nil {
		return err
	}
	_, err = tx.Exec(`INSERT INTO serac_relations (schema_name, name, definition, server) VALUES ($1, $2, $3, $4)
		ON CONFLICT (schema_name, name) DO UPDATE SET definition = excluded.definition, server = excluded.server`,
		name.Namespace, name.Table, encoded, r.Server)
	return err
}

// countWrite fails a user's transaction if another server has committed one since the definitions against which it was
// checked. That can happen only on a server that has lost a lease.
func (d *definitionStore) countWrite(tx *sql.Tx, checked *definitions) error {
	if !d.shared {
		return nil
	}
	var writes int64
	err := tx.QueryRow(`UPDATE serac_definitions SET writes = writes + 1 RETURNING writes`).Scan(&writes)
	if err != nil {
		return err
	}
	if writes != checked.writes+1 {
		return errConcurrentUpdate()
	}
	return nil
}

// apply makes in memory the change that save has made, once that has committed and before endCommit.
func (d *definitionStore) apply(changed map[iceberg.Name]*Relation) {
	for {
		known := d.latest.Load()
		next := &definitions{byName: maps.Clone(known.byName), version: unknownVersion}
		for name, r := range changed {
			if r == nil || r.Iceberg != nil {
				delete(next.byName, name)
			} else {
				next.byName[name] = r
			}
		}
		if d.latest.CompareAndSwap(known, next) {
			return
		}
	}
}

// record is how a heap table or a view is stored in catalog.db.
type record struct {
	*Relation
	FieldIDs []int `json:"field_ids"`
}

func encode(r *Relation) (string, error) {
	stored := record{Relation: r}
	for _, column := range r.Columns {
		stored.FieldIDs = append(stored.FieldIDs, column.FieldID)
	}
	encoded, err := json.Marshal(stored)
	return string(encoded), err
}

func decode(name iceberg.Name, encoded []byte) (*Relation, error) {
	stored := record{Relation: &Relation{Name: name}}
	if err := json.Unmarshal(encoded, &stored); err != nil {
		return nil, fmt.Errorf("the definition of %q in the catalog: %w", name, err)
	}
	for i, id := range stored.FieldIDs {
		stored.Columns[i].FieldID = id
	}
	return stored.Relation, nil
}
