package relations

import (
	"cmp"
	"context"
	"slices"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/query"
)

// DatabaseObject is the one database.
var DatabaseObject = access.Object{Kind: access.Database}

// SchemaObject is what a schema's ACL is kept under.
func SchemaObject(schema string) access.Object {
	return access.Object{Kind: access.Schema, Key: schema}
}

// Object is what the relation's ACL is kept under. A change log has that of its replica.
func (r *Relation) Object() access.Object {
	return access.Object{Kind: access.Table, Key: cmp.Or(r.loggedID(), r.ID)}
}

// ReadAccess catches up with the commits of roles and privileges alone. It fails with 40001 if the transaction's own
// edits no longer apply to them.
func (t *Transaction) ReadAccess(ctx context.Context) error {
	state, err := t.store.Access.Current(ctx)
	if err != nil {
		return err
	}
	edits, err := t.edits.access.Rebase(state)
	if err != nil {
		return err
	}
	t.access = state
	t.edits.access = edits
	return nil
}

// Access returns the roles and privileges with the transaction's edits. Read or ReadAccess must come first.
func (t *Transaction) Access() *access.State { return cmp.Or(t.edits.access.State(), t.access) }

// NewRoleID returns an ID that no role has had.
func (t *Transaction) NewRoleID(ctx context.Context) (access.ID, error) {
	return t.store.Access.NewRoleID(ctx)
}

// ChangeRoles edits the roles. The edit is run again if others commit first, provided that the roles involved still exist.
func (t *Transaction) ChangeRoles(involved []access.ID, edit access.RolesEdit, notify pgerror.Notify) (err error) {
	t.edits.access, err = t.edits.access.ChangeRoles(involved, edit, notify)
	return err
}

// Grant runs a GRANT or REVOKE on one object. The name is for messages.
func (t *Transaction) Grant(grant access.ObjectGrant, object access.Object, name string, notify pgerror.Notify) (err error) {
	t.edits.access, err = t.edits.access.Grant(grant, object, name, notify)
	return err
}

// SetOwner gives an object to a role.
func (t *Transaction) SetOwner(object access.Object, owner access.ID) {
	t.edits.access = t.edits.access.SetOwner(object, owner)
}

func (t *Transaction) forgetACL(object access.Object) { t.edits.access = t.edits.access.Forget(object) }

// ForgetMissing clears away the ACL of an object that the transaction does not see, since another engine has dropped it.
func (t *Transaction) ForgetMissing(object access.Object) error {
	if !t.accessAtRead.Records(object) {
		return errConcurrentUpdate() // it is newer than the snapshot
	}
	t.forgetACL(object)
	return nil
}

// viewOwner returns who owned a view while it had the text that the transaction sees. A later owner has not
// vouched for that text, and a dropped view would fall to the superuser.
func (t *Transaction) viewOwner(view *Relation) access.ID {
	if t.edits.access.SetsOwnerOf(view.Object()) {
		return t.Access().ACL(view.Object()).Owner
	}
	return t.accessAtRead.ACL(view.Object()).Owner
}

// RequireCreate has the commit fail unless the scope's role may still create in a schema. No lock keeps another schema
// from taking its name meanwhile.
func (s *Scope) RequireCreate(schema string) {
	s.edits.access = s.edits.access.Require(s.Role, access.Create, SchemaObject(schema))
}

func (t *Transaction) check(role access.ID, wanted access.Privilege, object access.Object, kind, name string) error {
	if state := t.Access(); !state.Allows(role, wanted, state.ACL(object)) {
		return access.Denied("permission denied for %s %s", kind, name)
	}
	return nil
}

func (t *Transaction) checkRelation(role access.ID, wanted access.Privilege, r *Relation) error {
	return t.check(role, wanted, r.Object(), r.Kind(), r.Name.Table)
}

// CheckSchema refuses a role that lacks one of some privileges on a schema.
func (t *Transaction) CheckSchema(role access.ID, wanted access.Privilege, schema string) error {
	return t.check(role, wanted, SchemaObject(schema), "schema", schema)
}

// CheckRelation refuses a table or view on which the scope's role lacks one of some privileges.
func (s *Scope) CheckRelation(wanted access.Privilege, r *Relation) error {
	return s.checkRelation(s.Role, wanted, r)
}

// CheckDatabase is CheckRelation for the database.
func (s *Scope) CheckDatabase(wanted access.Privilege) error {
	name, _ := s.Setting("current_database")
	return s.check(s.Role, wanted, DatabaseObject, "database", name)
}

// CheckUsage refuses a schema that exists, and in which the scope's role may not look up names.
func (s *Scope) CheckUsage(schema string) error {
	if !s.HasSchema(schema) {
		return nil
	}
	return s.CheckSchema(s.Role, access.Usage, schema)
}

func (s *Scope) checkOwner(object access.Object, kind, name string) error {
	if state := s.Access(); !state.HasPrivilegesOf(s.Role, state.ACL(object).Owner) {
		return access.Denied("must be owner of %s %s", kind, name)
	}
	return nil
}

// CheckOwner refuses a table or view unless the scope's role has its owner's privileges.
func (s *Scope) CheckOwner(r *Relation) error {
	return s.checkOwner(r.Object(), r.Kind(), r.Name.Table)
}

// CheckSchemaOwner is CheckOwner for a schema.
func (s *Scope) CheckSchemaOwner(schema string) error {
	return s.checkOwner(SchemaObject(schema), "schema", schema)
}

// guardSystem keeps the connection strings, which hold passwords, from all but superusers. The relation may be nil.
func (s *Scope) guardSystem(r *query.Relation, reader access.ID) *query.Relation {
	if r != nil && r.Name == (iceberg.Name{Namespace: "pg_catalog", Table: "pg_subscription"}) && !s.Access().IsSuperuser(reader) {
		r.Authorize = func(columns []string) error {
			if slices.Contains(columns, "subconninfo") {
				return access.Denied("permission denied for table pg_subscription").WithHint("Only superusers can read subconninfo. Name the other columns.")
			}
			return nil
		}
	}
	return r
}
