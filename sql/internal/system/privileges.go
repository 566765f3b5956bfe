package system

import (
	"regexp"
	"slices"
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/relations"
)

// privilegeQuery is a call of has_table_privilege or a similar function.
type privilegeQuery struct {
	role access.ID
	// object and column are each a name or a number.
	object, column any
	// privileges is a list of which any one suffices.
	privileges string
}

// ofRole makes a function of an optional role, an object by name or OID, perhaps a column of one of some types, and
// privileges.
func ofRole(nameType, columnTypes string, answer func(*objects, privilegeQuery) (any, error)) function {
	var signatures []string
	for _, role := range []string{"", "name,", "oid,"} {
		for _, object := range []string{nameType, "oid"} {
			for column := range strings.SplitSeq(columnTypes, " ") {
				signatures = append(signatures, "("+role+strings.TrimSuffix(object+","+column, ",")+",text) bool")
			}
		}
	}
	count := choose(columnTypes == "", 2, 3)
	return function{strings.Join(signatures, "; "), func(o *objects, args []any) (_ any, err error) {
		if slices.Contains(args, nil) {
			return nil, nil
		}
		last := args[len(args)-count:]
		q := privilegeQuery{role: o.role, object: last[0], column: last[1], privileges: argument[string](last, count-1)}
		if len(args) > count {
			if q.role, err = o.roleArgument(args[0]); err != nil {
				return nil, err
			}
		}
		return answer(o, q)
	}}
}

func (o *objects) roleArgument(value any) (access.ID, error) {
	name, isName := value.(string)
	oid, _ := value.(int64)
	if !isName || name == "public" {
		return access.ID(oid), nil
	}
	role, err := o.access.ByName(name)
	if err != nil {
		return 0, err
	}
	return role.ID, nil
}

// anyOf reports whether test holds for any privilege in the comma-separated list. test gets each name in upper case.
func (q privilegeQuery) anyOf(test func(name string, withOption bool) (has, known bool)) (any, error) {
	var found bool
	for item := range strings.SplitSeq(q.privileges, ",") {
		has, known := test(strings.CutSuffix(strings.ToUpper(strings.TrimSpace(item)), " WITH GRANT OPTION"))
		if !known {
			return nil, pgerror.New(pgerror.InvalidParameterValue, "unrecognized privilege type: %q",
				strings.TrimSpace(item))
		}
		found = found || has
	}
	return found, nil
}

func (o *objects) answer(q privilegeQuery, acl access.ACL, possible access.Privilege) (any, error) {
	held, grantable := o.access.Privileges(q.role, acl)
	return q.anyOf(func(name string, withOption bool) (has, known bool) {
		privilege := access.PrivilegeNamed(name)
		return choose(withOption, grantable, held)&privilege != 0, possible&privilege != 0
	})
}

// classArgument returns the relation that an argument gives by name or OID, or nil for an OID that no relation has.
func (o *objects) classArgument(value any) (_ *class, err error) {
	oid, isOID := value.(int64)
	name, _ := value.(string)
	if !isOID {
		oid, err = aliases["regclass"].input(o, name)
	}
	found, _ := o.byOID[oid].(*class)
	return found, err
}

func hasTablePrivilege(o *objects, q privilegeQuery) (any, error) {
	table, err := o.classArgument(q.object)
	if table == nil {
		return nil, err
	}
	return o.answer(q, o.classACL(table), access.Table.All())
}

func (o *objects) columnACL(table *class, column string) access.ACL {
	if table.stored == nil && table.key == nil && column != "subconninfo" {
		return systemACL(access.Table, access.Select)
	}
	return o.classACL(table)
}

func hasAnyColumnPrivilege(o *objects, q privilegeQuery) (any, error) {
	table, err := o.classArgument(q.object)
	if table == nil {
		return nil, err
	}
	return o.answer(q, o.columnACL(table, ""), columnPrivileges)
}

func hasColumnPrivilege(o *objects, q privilegeQuery) (any, error) {
	table, err := o.classArgument(q.object)
	if table == nil {
		return nil, err
	}
	for i, a := range table.attributes {
		if q.column == a.name || q.column == int64(i+1) {
			return o.answer(q, o.columnACL(table, a.name), columnPrivileges)
		}
	}
	if name, isName := q.column.(string); isName {
		err = pgerror.New(pgerror.UndefinedColumn, "column %q of relation %q does not exist", name, table.name.Table)
	}
	return nil, err
}

func hasSchemaPrivilege(o *objects, q privilegeQuery) (any, error) {
	for name, oid := range o.schemas {
		if q.object == name || q.object == oid {
			return o.answer(q, o.schemaACL(name), access.Schema.All())
		}
	}
	if name, isName := q.object.(string); isName {
		return nil, pgerror.New(pgerror.InvalidSchemaName, "schema %q does not exist", name)
	}
	return nil, nil
}

// hasDatabasePrivilege implements has_database_privilege. Any name means the one database, as it does at a login.
func hasDatabasePrivilege(o *objects, q privilegeQuery) (any, error) {
	if oid, isOID := q.object.(int64); isOID && oid != databaseOID {
		return nil, nil
	}
	return o.answer(q, o.access.ACL(relations.DatabaseObject), access.Database.All())
}

func hasTablespacePrivilege(o *objects, q privilegeQuery) (any, error) {
	return q.anyOf(func(name string, _ bool) (has, known bool) {
		return o.access.HasPrivilegesOf(q.role, access.Superuser), name == "CREATE"
	})
}

var membershipTests = map[string]func(roles *access.Roles, member, role access.ID) bool{
	"USAGE": (*access.Roles).HasPrivilegesOf, "MEMBER": (*access.Roles).IsMemberOf, "SET": (*access.Roles).CanSetRole,
}

func hasRole(o *objects, q privilegeQuery) (any, error) {
	role, err := o.roleArgument(q.object)
	if err != nil {
		return nil, err
	}
	return q.anyOf(func(name string, withGrant bool) (has, known bool) {
		name, withAdmin := strings.CutSuffix(name, " WITH ADMIN OPTION")
		test := choose(withGrant || withAdmin, (*access.Roles).IsAdminOf, membershipTests[name])
		return test != nil && test(o.access.Roles, q.role, role), membershipTests[name] != nil
	})
}

// systemACL is that of a built-in object, on which all roles have one privilege.
func systemACL(kind access.Kind, forAll access.Privilege) access.ACL {
	return access.ACL{Kind: kind, Owner: access.Superuser, Grants: []access.Grant{
		{Grantee: access.Superuser, Grantor: access.Superuser, Privileges: kind.All()},
		{Grantee: access.Public, Grantor: access.Superuser, Privileges: forAll},
	}}
}

func (o *objects) schemaACL(schema string) access.ACL {
	if relations.IsSystemSchema(schema) {
		return systemACL(access.Schema, access.Usage)
	}
	return o.access.ACL(relations.SchemaObject(schema))
}

func (o *objects) classACL(c *class) access.ACL {
	switch {
	case c.key != nil:
		return access.ACL{Kind: access.Table, Owner: o.classACL(c.key.table).Owner}
	case c.stored != nil:
		return o.access.ACL(c.stored.Object())
	case c.name.Table == "pg_subscription": // only its columns but subconninfo are for all
		return access.ACL{Kind: access.Table, Owner: access.Superuser}
	default:
		return systemACL(access.Table, access.Select)
	}
}

func (o *objects) ownerOf(c *class) string { return o.access.Name(o.classACL(c).Owner) }

var plainRoleName = regexp.MustCompile(`^\w*$`)

// aclItems spells an ACL as an array of aclitem, or as NULL while the defaults hold.
func (o *objects) aclItems(acl access.ACL) any {
	spell := func(role access.ID) string {
		name := choose(role == access.Public, "", o.access.Name(role))
		return choose(plainRoleName.MatchString(name), name, `"`+strings.ReplaceAll(name, `"`, `""`)+`"`)
	}
	items := []any{}
	for _, g := range acl.Grants {
		items = append(items, spell(g.Grantee)+"="+g.Letters()+"/"+spell(g.Grantor))
	}
	return choose[any](acl.Grants == nil, nil, items)
}
