package access

import "strings"

// Privilege is a set of the things that can be granted on an object.
type Privilege uint16

// The privileges, in the order in which Postgres prints them. catalog.db has these numbers.
const (
	Insert Privilege = 1 << iota
	Select
	Update
	Delete
	Truncate
	References
	Trigger
	Usage
	Create
	Temporary
	Connect
	Maintain
)

const privilegeLetters = "arwdDxtUCTcm"

var privilegeNames = map[string]Privilege{
	"insert": Insert, "select": Select, "update": Update, "delete": Delete,
	"truncate": Truncate, "references": References, "trigger": Trigger,
	"usage": Usage, "create": Create, "temporary": Temporary,
	"temp": Temporary, "connect": Connect, "maintain": Maintain,
}

// PrivilegeNamed returns 0 for a word that is none.
func PrivilegeNamed(name string) Privilege { return privilegeNames[strings.ToLower(name)] }

// Kind is a kind of object, as messages name it.
type Kind string

// A view is a Table, too.
const (
	Table    Kind = "table"
	Schema   Kind = "schema"
	Database Kind = "database"
)

// All is what ALL PRIVILEGES stands for.
func (k Kind) All() Privilege {
	switch k {
	case Schema:
		return Usage | Create
	case Database:
		return Create | Temporary | Connect
	default:
		return Insert | Select | Update | Delete | Truncate | References | Trigger | Maintain
	}
}

// Letters spells a grant's privileges as an aclitem does.
func (g Grant) Letters() string {
	var letters []byte
	for i, letter := range []byte(privilegeLetters) {
		if g.Privileges&(1<<i) != 0 {
			letters = append(letters, letter)
		}
		if g.Grantable&(1<<i) != 0 {
			letters = append(letters, '*')
		}
	}
	return string(letters)
}
