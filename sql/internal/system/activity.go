package system

import (
	"context"
	"math"
	"strings"
	"time"

	"serac/sql/internal/activity"
	"serac/sql/internal/locks"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
)

// Sessions is what a statement can know of the server's sessions.
type Sessions struct {
	All   *activity.Registry
	Own   *activity.Backend
	Locks *locks.Table
}

// rows is pg_stat_activity. Like the functions below it loads no table, so it works while the warehouse is away.
func (s *Sessions) rows(scope *relations.Scope) (records []record) {
	if s == nil {
		return nil
	}
	roles := scope.Access().Roles
	// Any name reaches the one database, so all sessions are in the viewer's.
	database, _ := scope.Setting("current_database")
	waits := s.Locks.Waits()
	for _, status := range s.All.Statuses() {
		r := record{
			"datid":            databaseOID,
			"datname":          database,
			"pid":              int64(status.ProcessID),
			"usesysid":         int64(status.Role),
			"application_name": status.Application,
			"query":            "<insufficient privilege>",
		}
		if role := roles.ByID(status.Role); role != nil {
			r["usename"] = role.Name
		}
		if activity.Sees(roles, scope.Role, status) {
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
	r["backend_start"] = timestamp(status.SessionStart)
	r["xact_start"] = timestamp(status.TransactionStart)
	r["query_start"] = timestamp(status.QueryStart)
	r["state_change"] = timestamp(status.StateChange)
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

// function returns nil unless the name is that of a function on other sessions.
func (s *Sessions) function(ctx context.Context, scope *relations.Scope, name string) *query.Function {
	if s == nil {
		return nil
	}
	sender := activity.Sender{Backend: s.Own, Roles: scope.Access().Roles, Role: scope.Role}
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
		return &query.Function{
			Signatures: "(int4) bool; (int4,int8) bool",
			Volatile:   true,
			HasEffect:  true,
			Call:       terminate,
		}
	case "pg_blocking_pids":
		return &query.Function{Signatures: "(int4) int4[]", Volatile: true, Call: func(args []any) (any, error) {
			blockers := []any{}
			for _, processID := range s.Locks.Waits()[uint32(argument[int64](args, 0))].Ahead {
				blockers = append(blockers, int64(processID))
			}
			return blockers, nil
		}}
	default:
		return nil
	}
}
