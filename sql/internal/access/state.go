package access

import "reflect"

// DefaultSchema is the schema that all roles may use until that is revoked.
const DefaultSchema = "public"

// Object is something that has an owner. A schema's key is its name, and the database's is "". That of a table
// or view is its id, which follows a rename and which no later one of its name has.
type Object struct {
	Kind Kind
	Key  string
}

// State is the roles and all ACLs as of one commit.
type State struct {
	*Roles
	acls    map[Object]ACL
	version int64
}

// ACL gives an object of which nothing is recorded to the superuser.
func (s *State) ACL(object Object) ACL {
	if acl, recorded := s.acls[object]; recorded {
		return acl
	}
	if object == (Object{Schema, DefaultSchema}) {
		return ACL{Kind: Schema, Owner: DatabaseOwner, Grants: []Grant{
			{Grantee: DatabaseOwner, Grantor: DatabaseOwner, Privileges: Usage | Create},
			{Grantee: Public, Grantor: DatabaseOwner, Privileges: Usage},
		}}
	}
	return ACL{Kind: object.Kind, Owner: Superuser}
}

// Involving lists the objects that a role owns or has a part in the grants of, in no order.
// Another engine may have dropped some.
func (s *State) Involving(role ID) (objects []Object) {
	for object, acl := range s.acls {
		if acl.Owner == role || acl.Mentions(role) {
			objects = append(objects, object)
		}
	}
	return objects
}

// Records reports whether an object has an ACL of its own, as all have that Serac made and has not dropped.
func (s *State) Records(object Object) bool {
	_, recorded := s.acls[object]
	return recorded
}

func (s *State) sameACL(other *State, object Object) bool {
	return s.Records(object) == other.Records(object) && reflect.DeepEqual(s.acls[object], other.acls[object])
}

// Check refuses a role that lacks one of some privileges on an object. The kind and the name are for the message.
func (s *State) Check(role ID, wanted Privilege, object Object, kind, name string) error {
	if !s.Allows(role, wanted, s.ACL(object)) {
		return Denied("permission denied for %s %s", kind, name)
	}
	return nil
}

// Owns reports whether a role has the privileges of an object's owner.
func (s *State) Owns(role ID, object Object) bool {
	return s.HasPrivilegesOf(role, s.ACL(object).Owner)
}

// CheckOwner is Check for what only an object's owner may do.
func (s *State) CheckOwner(role ID, object Object, kind, name string) error {
	if !s.Owns(role, object) {
		return Denied("must be owner of %s %s", kind, name)
	}
	return nil
}
