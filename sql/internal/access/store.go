package access

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"serac/iceberg"
	"serac/internal/catalogdb"
)

// Store keeps the State in catalog.db. Every change there raises a version, by which readers know to load it
// again, whoever ran the transaction. It is safe for concurrent use.
type Store struct {
	db *sql.DB

	mu     sync.Mutex
	latest *State
}

// NewStore reads nothing yet.
func NewStore(db *sql.DB) *Store { return &Store{db: db} }

// Current returns the state as of the last commit.
func (s *Store) Current(ctx context.Context) (*State, error) { return s.current(ctx, s.db) }

func (s *Store) current(ctx context.Context, db catalogdb.Querier) (*State, error) {
	var loaded *State
	for {
		var version int64
		if err := db.QueryRowContext(ctx, `SELECT version FROM serac_access`).Scan(&version); err != nil {
			return nil, err
		}
		s.mu.Lock()
		// What was loaded is whole only if no commit fell between its queries.
		if loaded != nil && loaded.version == version {
			s.latest = loaded
		}
		latest := s.latest
		s.mu.Unlock()
		if latest != nil && latest.version == version {
			return latest, nil
		}
		loaded = &State{Roles: &Roles{byID: map[ID]*Role{}}, acls: map[Object]ACL{}, version: version}
		err := errors.Join(loaded.loadRoles(ctx, db), loaded.loadMemberships(ctx, db), loaded.loadACLs(ctx, db))
		if err != nil {
			return nil, fmt.Errorf("read the roles and privileges in the catalog: %w", err)
		}
	}
}

// NewRoleID commits at once, so that no other transaction gets the same ID. A rollback leaves a gap.
func (s *Store) NewRoleID(ctx context.Context) (id ID, err error) {
	const next = `UPDATE serac_access SET last_role_id = CASE WHEN last_role_id < $1 THEN $1 ELSE last_role_id + 1 END
		RETURNING last_role_id`
	err = catalogdb.Transact(ctx, s.db, func(tx *sql.Tx) error { return tx.QueryRow(next, firstUserID).Scan(&id) })
	return id, err
}

const roleColumns = `id, name, superuser, create_role, inherit, login, connection_limit, valid_until_micros, verifier`

func (s *State) loadRoles(ctx context.Context, db catalogdb.Querier) error {
	return catalogdb.Each(ctx, db, func(rows *sql.Rows) error {
		var r Role
		var validUntil *int64
		err := rows.Scan(&r.ID, &r.Name, &r.Superuser, &r.CreateRole, &r.Inherit, &r.Login, &r.ConnectionLimit,
			&validUntil, &r.verifier)
		s.byID[r.ID] = &r
		if validUntil != nil {
			r.ValidUntil = new(time.UnixMicro(*validUntil))
		}
		return err
	}, `SELECT `+roleColumns+` FROM serac_roles`)
}

func (s *State) loadMemberships(ctx context.Context, db catalogdb.Querier) error {
	return catalogdb.Each(ctx, db, func(rows *sql.Rows) error {
		var m Membership
		err := rows.Scan(&m.Role, &m.Member, &m.Grantor, &m.Options)
		s.memberships = append(s.memberships, m)
		return err
	}, `SELECT role, member, grantor, options FROM serac_memberships ORDER BY rowid`)
}

func (s *State) loadACLs(ctx context.Context, db catalogdb.Querier) error {
	return catalogdb.Each(ctx, db, func(rows *sql.Rows) error {
		var acl ACL
		var key string
		var grants []byte
		if err := rows.Scan(&acl.Kind, &key, &acl.Owner, &grants); err != nil {
			return err
		}
		err := json.Unmarshal(grants, &acl.Grants)
		s.acls[Object{acl.Kind, key}] = acl
		return err
	}, `SELECT kind, key, owner, grants FROM serac_acls`)
}

// writer runs statements until one fails.
type writer struct {
	tx  *sql.Tx
	err error
}

func (w *writer) exec(statement string, args ...any) {
	if w.err == nil {
		_, w.err = w.tx.Exec(statement, args...)
	}
}

func (w *writer) exists(query string, args ...any) (found bool) {
	if w.err == nil {
		w.err = w.tx.QueryRow(`SELECT EXISTS (`+query+`)`, args...).Scan(&found)
	}
	return found
}

func (w *writer) finish() error {
	w.exec(`UPDATE serac_access SET version = version + 1`)
	return w.err
}

func (w *writer) addRole(r *Role) {
	var validUntil *int64
	if r.ValidUntil != nil {
		validUntil = new(r.ValidUntil.UnixMicro())
	}
	w.exec(`INSERT INTO serac_roles (`+roleColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		r.ID, r.Name, r.Superuser, r.CreateRole, r.Inherit, r.Login, r.ConnectionLimit, validUntil, r.verifier)
}

// CreateSuperuser makes the role with its first password, and reports whether it was missing.
func (s *Store) CreateSuperuser(ctx context.Context, password string) (created bool, err error) {
	role := &Role{
		ID:              Superuser,
		Name:            SuperuserName,
		Superuser:       true,
		CreateRole:      true,
		Inherit:         true,
		Login:           true,
		ConnectionLimit: NoLimit,
	}
	if role.verifier, err = newVerifier(password); err != nil {
		return false, err
	}
	err = catalogdb.Transact(ctx, s.db, func(tx *sql.Tx) error {
		w := writer{tx: tx}
		created = !w.exists(`SELECT 1 FROM serac_roles WHERE id = $1`, Superuser)
		if !created {
			return nil // a start on a full disk must write nothing
		}
		w.addRole(role)
		return w.finish()
	})
	return created, err
}

// Save writes edits on top of whatever has been committed since they were made. It must be the first in the
// transaction to change roles or privileges.
func (s *Store) Save(ctx context.Context, tx *sql.Tx, edits Edits) error {
	if edits.IsEmpty() {
		return nil
	}
	before, err := s.current(ctx, tx)
	if err != nil {
		return err
	}
	edits, err = edits.Rebase(before)
	if err != nil {
		return err
	}
	after := edits.result
	w := writer{tx: tx}
	const forget = `DELETE FROM serac_acls WHERE kind = $1 AND key = $2`
	for object := range before.acls {
		if !after.Records(object) {
			w.exec(forget, object.Kind, object.Key)
		}
	}
	for object, acl := range after.acls {
		if after.sameACL(before, object) {
			continue
		}
		grants, err := json.Marshal(acl.Grants)
		if err != nil {
			return err
		}
		w.exec(forget, object.Kind, object.Key)
		w.exec(`INSERT INTO serac_acls (kind, key, owner, grants) VALUES ($1, $2, $3, $4)`, object.Kind, object.Key,
			acl.Owner, string(grants))
	}
	if after.Roles != before.Roles {
		w.replaceRoles(before.Roles, after.Roles)
	}
	return w.finish()
}

func (w *writer) replaceRoles(before, after *Roles) {
	for id, role := range before.byID {
		if after.byID[id] == nil && w.exists(`SELECT 1 FROM serac_subscriptions WHERE owner = $1`, id.String()) {
			w.err = ErrInUse(role.Name, "It has become the owner of a subscription meanwhile.")
		}
	}
	w.exec(`DELETE FROM serac_roles`)
	for _, role := range after.byID {
		w.addRole(role)
	}
	w.exec(`DELETE FROM serac_memberships`)
	for _, m := range after.memberships {
		w.exec(`INSERT INTO serac_memberships (role, member, grantor, options) VALUES ($1, $2, $3, $4)`, m.Role,
			m.Member, m.Grantor, m.Options)
	}
}

// RecordOwner gives new schemas and Iceberg tables to a role, inside a transaction of catalog.db. Sessions see
// that as soon as it commits. What has an owner already keeps it. It fails with 42704 if the role has been dropped.
func RecordOwner(tx *sql.Tx, owner ID, schemas []string, tables []*iceberg.Table) error {
	w := writer{tx: tx}
	if !w.exists(`SELECT 1 FROM serac_roles WHERE id = $1`, owner) && w.err == nil {
		return errRoleDropped(owner)
	}
	const record = `INSERT INTO serac_acls (kind, key, owner, grants) ` +
		`VALUES ($1, $2, $3, 'null') ON CONFLICT DO NOTHING`
	for _, schema := range schemas {
		// The catalog lacks it until its first table, yet it is never new.
		if schema != DefaultSchema {
			w.exec(record, Schema, schema, owner)
		}
	}
	for _, table := range tables {
		w.exec(record, Table, table.ID(), owner)
	}
	return w.finish()
}
