package session

import (
	"context"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/relations"
	"serac/sql/internal/settings"
	"serac/sql/internal/syntax"
)

// Variables are a session's run-time parameters, with the commands that change and show them.
type Variables struct {
	// Values are those in effect. A rollback puts earlier ones back.
	Values settings.Settings
	// LoginRole is the role that logged in, whichever the session acts as now.
	LoginRole access.ID
	// Send gives the client a notice, whatever client_min_messages says.
	Send pgerror.Notify
}

// Notify sends the client a notice, unless client_min_messages hides it.
func (v *Variables) Notify(severity pgerror.Severity, report *pgerror.Error) {
	if v.Values.Shows(severity) {
		v.Send(severity, report)
	}
}

// Role returns current_user. A session has no rights left once a role that it depends on has been dropped.
func (v *Variables) Role(state *access.State) (*access.Role, error) {
	identity := v.Values.Identity()
	for _, id := range []access.ID{v.LoginRole, identity.Session, identity.Current} {
		if state.ByID(id) == nil {
			return nil, access.Denied("permission denied, since the session's role with OID %d has been dropped", id).
				WithHint("Run RESET ROLE, or log in again.")
		}
	}
	return state.ByID(identity.Current), nil
}

// Run runs SET and RESET in a transaction.
func (v *Variables) Run(t *relations.Transaction, command *pg_query.VariableSetStmt) error {
	switch command.Kind {
	case pg_query.VariableSetKind_VAR_SET_VALUE:
		return v.setList(t, command)
	case pg_query.VariableSetKind_VAR_SET_DEFAULT, pg_query.VariableSetKind_VAR_RESET:
		return v.Reset(command.Name, command.IsLocal)
	case pg_query.VariableSetKind_VAR_RESET_ALL:
		v.Values = v.Values.ResetAll()
		return nil
	}
	switch command.Name {
	case "TRANSACTION":
		return v.setModes(t, command.Args, "")
	case "SESSION CHARACTERISTICS":
		return v.setModes(t, command.Args, "default_")
	default:
		return pgerror.Unsupported("this form of SET")
	}
}

// Reset gives a parameter the value that it had at login. A local value lasts until the transaction ends.
func (v *Variables) Reset(name string, local bool) (err error) {
	v.Values, err = v.Values.Reset(name, local)
	return err
}

func (v *Variables) setList(t *relations.Transaction, command *pg_query.VariableSetStmt) error {
	var values []string
	for _, argument := range command.Args {
		if argument.GetAConst() == nil {
			return pgerror.Unsupported("this form of SET")
		}
		values = append(values, syntax.Text(argument))
	}
	value, err := settings.JoinList(command.Name, values)
	if err != nil {
		return err
	}
	return v.Set(t, command.Name, value, command.IsLocal)
}

// setModes applies the modes of BEGIN and SET TRANSACTION, which the grammar names as settings.
func (v *Variables) setModes(t *relations.Transaction, modes []*pg_query.Node, prefix string) error {
	for _, node := range modes {
		mode := node.GetDefElem()
		if err := v.Set(t, prefix+mode.Defname, syntax.Text(mode.Arg), false); err != nil {
			return err
		}
	}
	return nil
}

// Set changes one parameter. A local value lasts until the transaction ends.
func (v *Variables) Set(t *relations.Transaction, name, value string, local bool) error {
	if settings.IsIdentity(name) {
		return v.setIdentity(t, name, value, local)
	}
	changed, err := v.Values.Set(name, value, local)
	if err != nil {
		return err
	}
	const isolation = "transaction_isolation"
	if strings.EqualFold(name, isolation) && t.HasRead() && changed.Get(isolation) != v.Values.Get(isolation) {
		return pgerror.New(pgerror.ActiveSQLTransaction,
			"SET TRANSACTION ISOLATION LEVEL must be called before any query")
	}
	v.Values = changed
	return nil
}

// setIdentity does not ask for the current role, since a session whose role has been dropped may still leave it.
func (v *Variables) setIdentity(t *relations.Transaction, name, value string, local bool) (err error) {
	if err := t.Privileges.Refresh(context.Background()); err != nil {
		return err
	}
	v.Values, err = v.Values.SetIdentity(t.Access().Roles, v.LoginRole, name, value, local)
	return err
}

// Show returns the rows of SHOW for a parameter, or for "all".
func (v *Variables) Show(name string) (rows [][]string, err error) {
	if name == "all" {
		for _, name := range settings.Names() {
			rows = append(rows, []string{name, v.Values.Get(name), ""})
		}
		return rows, nil
	}
	value, known := v.Values.Lookup(name)
	if !known {
		return nil, settings.Unknown(name)
	}
	return [][]string{{value}}, nil
}
