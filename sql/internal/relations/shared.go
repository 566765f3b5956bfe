package relations

import (
	"context"
	"database/sql"

	"serac/iceberg"
	"serac/internal/catalogdb"
	"serac/internal/pgerror"
)

func loadDefinitions(ctx context.Context, db *sql.DB) (*definitions, error) {
	loaded := &definitions{byName: map[iceberg.Name]*Relation{}}
	return loaded, catalogdb.Each(ctx, db, func(rows *sql.Rows) (err error) {
		var name iceberg.Name
		var encoded []byte
		if err := rows.Scan(&name.Namespace, &name.Table, &encoded); err != nil {
			return err
		}
		loaded.byName[name], err = decode(name, encoded)
		return err
	}, `SELECT schema_name, name, definition FROM serac_relations`)
}

// announce tells other servers of a commit that changes the definitions.
func (s *Store) announce(tx *sql.Tx) (err error) {
	if s.member != nil {
		_, err = tx.Exec(`UPDATE serac_definitions SET version = version + 1`)
	}
	return err
}

// announceWrite is announce for a transaction. It fails if another server has committed one since the definitions
// that it was checked against. Only a server that has lost a lease gets so far.
func (s *Store) announceWrite(tx *sql.Tx, checked *definitions) error {
	if s.member == nil {
		return nil
	}
	var writes int
	err := tx.QueryRow(`UPDATE serac_definitions SET version = version + 1, writes = writes + 1 RETURNING writes`).Scan(&writes)
	if err == nil && writes != checked.writes+1 {
		return errConcurrentUpdate()
	}
	return err
}

// catchUp reads the definitions again if any server has announced a commit. It returns nil for a server that is alone.
func (s *Store) catchUp(ctx context.Context) (*definitions, error) {
	if s.member == nil {
		return nil, nil
	}
	var version int64
	var writes int
	const counts = `SELECT version, writes FROM serac_definitions`
	s.committing.RLock()
	current := s.own
	s.committing.RUnlock()
	if err := s.db.QueryRowContext(ctx, counts).Scan(&version, &writes); err != nil || version == current.version {
		return current, err
	}
	s.committing.Lock()
	defer s.committing.Unlock()
	// The counts come first. After a commit in between they are too low, and the next call reads again.
	if err := s.db.QueryRowContext(ctx, counts).Scan(&version, &writes); err != nil {
		return nil, err
	}
	loaded, err := loadDefinitions(ctx, s.db)
	if err == nil {
		loaded.version, loaded.writes, s.own = version, writes, loaded
	}
	return loaded, err
}

// catchUpFully first waits for a commit whose reply was lost.
func (s *Store) catchUpFully(ctx context.Context) (err error) {
	if s.member != nil {
		err = catalogdb.Transact(ctx, s.db, catalogdb.Nothing)
	}
	if err == nil {
		_, err = s.catchUp(ctx)
	}
	return err
}

// CheckHere refuses a heap whose rows are on another server, or lost.
func (t *Transaction) CheckHere(r *Relation) error { return t.store.checkHere(r) }

func (s *Store) checkHere(r *Relation) error {
	switch {
	case r == nil || r.Heap == nil:
		return nil
	case r.Server != s.member.Name():
		return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "heap table %q is stored on server %q", r.Name, r.Server).
			WithHint("Connect to that server. All servers can use a table that is made with USING iceberg.")
	case s.misfits[r.Heap.ID]:
		return pgerror.New(pgerror.DataCorrupted, "the data folder lacks the rows that the catalog has for heap table %q", r.Name).
			WithHint("Restore heap/ and the catalog from the same moment, or drop the table.")
	default:
		return nil
	}
}
