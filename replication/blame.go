package replication

import (
	"context"
	"errors"
	"slices"

	"serac/iceberg"
	"serac/iceberg/warehouse"
	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// blameTable narrows a lasting fault of the warehouse to one table, if the rest of the warehouse works. That takes two
// sessions in a row, since the first may have worked on a version that another engine has since cleaned up.
func (w *worker) blameTable(ctx context.Context, session *apply.Session, cause error) error {
	if failure, ok := errors.AsType[*iceberg.TableError](cause); ok && !warehouse.IsLost(cause) && !warehouse.IsForbidden(cause) {
		if replica, found := session.ReplicaOf(failure.Name); found {
			return &apply.Fault{Target: replica, Report: errTableFault(replica, failure)}
		}
	}
	suspect := w.suspect
	if w.suspect = (iceberg.Name{}); !warehouse.IsLost(cause) && !warehouse.IsForbidden(cause) {
		return cause
	}
	catalog := w.storage.Catalog
	view, err := catalog.State(ctx)
	if err != nil {
		return cause
	}
	name, found := view.TableOf(cause)
	isLog := func(p apply.Plan) bool { return session.Subscription.Options.ChangeLog && p.Target.ChangeLog() == name }
	if found && warehouse.IsLost(cause) && slices.ContainsFunc(session.Plans, isLog) {
		// No copy brings its rows back, so giving them up is left to the user.
		return &source.Refusal{Report: pgerror.New(pgerror.UndefinedFile, "change log %q has lost a file", name).WithDetail("%v.", cause).
			WithHint("Put the file back. If it is lost, set change_log = false, drop the log, and set change_log again.")}
	}
	if !found || !slices.ContainsFunc(session.Plans, func(p apply.Plan) bool { return p.Target == name }) ||
		catalog.Warehouse.Probe(ctx, subscription.PositionFile(catalog.Warehouse, session.Subscription.ID)) != nil {
		return cause
	}
	if name != suspect {
		w.suspect = name
		return apply.FileInDoubt
	}
	report := errLostFile(name)
	if warehouse.IsForbidden(cause) {
		report = pgerror.New(pgerror.InsufficientPrivilege, "the warehouse denies access to table %q", name).
			WithHint("Let Serac read and write the table's folder. %s", source.CopyAgain)
	}
	return &apply.Fault{Target: name, Report: report.WithDetail("%v.", cause)}
}

// errTableFault takes a failure of the replica itself, or of its change log or side table.
func errTableFault(replica iceberg.Name, failure *iceberg.TableError) *pgerror.Error {
	return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "table %q cannot go on", replica).WithDetail("%v.", failure).
		WithHint("Mend that, and run serac.resync for the table.")
}

func errLostFile(name iceberg.Name) *pgerror.Error {
	return pgerror.New(pgerror.UndefinedFile, "table %q has lost a file", name).WithHint(source.CopyAgain)
}
