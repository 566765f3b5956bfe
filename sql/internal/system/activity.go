package system

import (
	"context"
	"math"
	"strings"
	"time"

	"serac/sql/internal/activity"
	"serac/sql/internal/locks"
	"serac/sql/internal/query"
)

// Sessions is what a statement can know of the server's sessions.
type Sessions struct {
	All   *activity.Registry
	Own   *activity.Backend
	Locks *locks.Table
}

// activityRows is pg_stat_activity. Like the functions below it loads no table, so it works while the warehouse is away.
func (c *Catalog) activityRows() (records []record) {
	if c.Sessions == nil {
		return nil
	}
	roles := c.scope.Access().Roles
	// Any name reaches the one database, so all sessions are in the viewer's.
	database, _ := c.scope.Setting("current_database")
	waits := c.Sessions.Locks.Waits()
	for _, status := range c.Sessions.All.Statuses() {
		r := record{
			"datid": databaseOID, "datname": database, "pid": int64(status.ProcessID), "usesysid": int64(status.Role),
			"application_name": status.Application, "query": "<insufficient privilege>",
		}
		if role := roles.ByID(status.Role); role != nil {
			r["usename"] = role.Name
		}
		if activity.Sees(roles, c.scope.Role, status) {
			addDetails(r, status, waits[status.ProcessID])
		}
		records = append(records, r)
	}
	return records
}

func addDetails(r record, status activity.Status, wait locks.Wait) {
	r["backend_type"] = "client backend"
	r["state"] = status.State
	r["query"] = status.ShownQuery()
	r["backend_start"] = moment(status.SessionStart)
	r["xact_start"] = moment(status.TransactionStart)
	r["query_start"] = moment(status.QueryStart)
	r["state_change"] = moment(status.StateChange)
	if status.Address.IsValid() {
		r["client_addr"] = status.Address.Addr().Unmap().WithZone("").String()
		r["client_port"] = int64(status.Address.Port())
	}
	switch {
	case wait.Object != "":
		r["wait_event_type"] = "Lock"
		r["wait_event"] = choose(strings.HasPrefix(wait.Object, "relation"), "relation", "object")
	case status.State != activity.Active:
		r["wait_event_type"] = "Client"
		r["wait_event"] = "ClientRead"
	}
}

// sessionFunction returns nil unless the name is that of a function on other sessions.
func (c *Catalog) sessionFunction(ctx context.Context, name string) *query.Function {
	if c.Sessions == nil {
		return nil
	}
	sender := activity.Sender{Backend: c.Sessions.Own, Roles: c.scope.Access().Roles, Role: c.scope.Role}
	switch name {
	case "pg_cancel_backend":
		cancel := func(args []any) (any, error) { return sender.Cancel(argument[int64](args, 0)) }
		return &query.Function{Signatures: "(int4) bool", Volatile: true, HasEffect: true, Call: cancel}
	case "pg_terminate_backend":
		terminate := func(args []any) (any, error) {
			if len(args) > 1 && args[1] == nil {
				return nil, nil
			}
			milliseconds := min(max(argument[int64](args, 1), -1), math.MaxInt32)
			return sender.Terminate(ctx, argument[int64](args, 0), time.Duration(milliseconds)*time.Millisecond)
		}
		return &query.Function{Signatures: "(int4) bool; (int4,int8) bool", Volatile: true, HasEffect: true, Call: terminate}
	case "pg_blocking_pids":
		return &query.Function{Signatures: "(int4) int4[]", Volatile: true, Call: func(args []any) (any, error) {
			blockers := []any{}
			for _, processID := range c.Sessions.Locks.Waits()[uint32(argument[int64](args, 0))].Ahead {
				blockers = append(blockers, int64(processID))
			}
			return blockers, nil
		}}
	default:
		return nil
	}
}
