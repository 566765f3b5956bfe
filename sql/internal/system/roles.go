package system

import "serac/sql/internal/access"

const hiddenPassword = "********"

// roleViews makes the rows of the relations that describe roles.
type roleViews struct{ *access.Roles }

var roleRelations = map[string]func(roleViews) []record{
	"pg_auth_members": roleViews.memberships,
	"pg_group":        roleViews.groups,
	"pg_roles":        roleViews.roles,
	"pg_user":         roleViews.users,
}

func validUntil(role *access.Role) any {
	if role.ValidUntil == nil {
		return nil
	}
	return role.ValidUntil.UnixMicro()
}

func (v roleViews) roles() (records []record) {
	for _, role := range v.All() {
		first := role.ID == access.Superuser
		records = append(records, record{
			"oid":            int64(role.ID),
			"rolname":        role.Name,
			"rolsuper":       role.Superuser,
			"rolinherit":     role.Inherit,
			"rolcreaterole":  role.CreateRole,
			"rolcreatedb":    first,
			"rolcanlogin":    role.Login,
			"rolreplication": first,
			"rolbypassrls":   first,
			"rolconnlimit":   int64(role.ConnectionLimit),
			"rolpassword":    hiddenPassword,
			"rolvaliduntil":  validUntil(role),
		})
	}
	return records
}

func (v roleViews) users() (records []record) {
	for _, role := range v.All() {
		first := role.ID == access.Superuser
		if role.Login {
			records = append(records, record{
				"usename":      role.Name,
				"usesysid":     int64(role.ID),
				"usecreatedb":  first,
				"usesuper":     role.Superuser,
				"userepl":      first,
				"usebypassrls": first,
				"passwd":       hiddenPassword,
				"valuntil":     validUntil(role),
			})
		}
	}
	return records
}

func (v roleViews) groups() (records []record) {
	members := map[access.ID][]int64{}
	for _, m := range v.Memberships() {
		members[m.Role] = append(members[m.Role], int64(m.Member))
	}
	for _, role := range v.All() {
		if !role.Login {
			records = append(records, record{
				"groname":  role.Name,
				"grosysid": int64(role.ID),
				"grolist":  list(members[role.ID]),
			})
		}
	}
	return records
}

func (v roleViews) memberships() (records []record) {
	taken := oids{}
	for _, m := range v.Memberships() {
		records = append(records, record{
			"oid":            taken.assign("membership", m.Role.String(), m.Member.String(), m.Grantor.String()),
			"roleid":         int64(m.Role),
			"member":         int64(m.Member),
			"grantor":        int64(m.Grantor),
			"admin_option":   m.Options&access.Admin != 0,
			"inherit_option": m.Options&access.Inherit != 0,
			"set_option":     m.Options&access.Set != 0,
		})
	}
	return records
}
