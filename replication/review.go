package replication

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"reflect"
	"slices"

	"serac/iceberg"
	"serac/internal/catalogdb"
	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// plan reviews the source's tables, and decides for each whether it is streamed, copied again, stopped or let go.
func (w *worker) plan(ctx context.Context, session *apply.Session) error {
	sub := session.Subscription
	records := slices.DeleteFunc(slices.Clone(sub.Tables), func(t Table) bool { return t.Joining })
	var described []source.Table
	for _, t := range records {
		described = append(described, t.Source)
	}
	review, err := session.Link.Review(ctx, described)
	if err != nil {
		return err
	}
	session.Reviewed = review.Position
	for i, t := range records {
		if reading := review.Tables[i]; sub.Options.StopAtChanges && reading.Alteration != "" && t.IsLive() {
			return errStopAtChange(t.Source, reading.Alteration)
		}
	}
	for i, t := range records {
		if err := w.planTable(ctx, session, t, review.Tables[i], review.Position); err != nil {
			return err
		}
	}
	// A handover streams the old publications, whose tables no longer matter.
	if session.Until != "" {
		return nil
	}
	return w.planOthers(ctx, session, review)
}

func errStopAtChange(table source.Table, alteration string) error {
	return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "table %q changed on the publisher, and schema_changes is 'stop'", table.Label()).
		WithDetail("%s", alteration).WithHint("Set schema_changes = 'apply' to follow the change, or run serac.resync to copy the table again.")
}

func (w *worker) planTable(ctx context.Context, session *apply.Session, stored Table, reading source.TableDiff, at source.Position) error {
	sub, t := session.Subscription, stored
	// Its publications may just have made it partial.
	partial := t.Source.Partial || reading.Table.Partial
	isLive := t.IsLive()
	mayPart := isLive && sub.Options.ChangeLog && !partial && reading.Separable
	if w.planParting(session, t, reading, mayPart) {
		return nil
	}
	if p, decided := w.partings[t.Target]; decided && t.AwaitsCopy() {
		w.announceCopy(t, p.reason)
	}
	// If a later change has ruled out the last batch, the stream shows the need for a copy again.
	delete(w.partings, t.Target)
	switch outcome := reading.Outcome; {
	case isLive && (outcome == source.Unpublished || outcome == source.Dropped):
		session.Plans, session.NotBefore = append(session.Plans, apply.Plan{Table: t, Now: t.Source, Last: true}), at
		return nil
	case outcome == source.Dropped || outcome == source.Superseding:
		return w.release(ctx, sub, t, outcome)
	case outcome == source.Unpublished:
		t.Unpublish()
	case t.State == subscription.Unpublished:
		w.copyAgain(&t, partial, "It has come back into the publications.")
	case isLive && reading.Unfit != nil:
		w.copyAgain(&t, partial, reading.Unfit.Message+".")
	case isLive && outcome == source.Rewritten:
		w.copyAgain(&t, partial, reading.Alteration)
	}
	w.planCopy(session, &t, cmp.Or(reading.Unfit, reading.Unreadable))
	if t.IsStreamed() {
		if err := w.followName(ctx, sub, &t, reading.Table); err != nil {
			return err
		}
	}
	if !reflect.DeepEqual(t, stored) {
		if err := w.save(ctx, sub, t); err != nil {
			return err
		}
	}
	if !t.IsStreamed() {
		return nil
	}
	now := reading.Table
	now.Since, now.Partial = t.Source.Since, now.Partial || t.Source.Partial
	if t.State == subscription.Copying {
		now.Since, now.Uncopied = max(now.Since, at), true
	} else if reading.Outcome == source.Evolved {
		session.NotBefore = at
	}
	session.Plans = append(session.Plans, apply.Plan{Table: t, Now: now, MayPart: mayPart, FailedCopies: w.failedCopies[t.Target].count})
	return nil
}

func (w *worker) save(ctx context.Context, sub *subscription.Subscription, t Table) error {
	switch {
	case t.Problem == nil:
	case t.State == subscription.Retrying:
		w.status.fail(t.Problem, true)
		slog.Warn("a copy will be tried again, and the other tables go on", "subscription", w.name, "error", t.Problem)
	default:
		w.status.fail(t.Problem, t.AwaitsCopy())
		slog.Error("a table has stopped, and the others go on", "subscription", w.name, "table", t.Target.String(),
			"error", t.Problem, "detail", t.Problem.Detail, "hint", t.Problem.Hint)
	}
	return catalogdb.Transact(ctx, w.storage.Records.DB, func(tx *sql.Tx) error { return subscription.SaveTables(tx, sub.ID, []Table{t}) })
}

// copyAgain is for a table whose rows can no longer be proved right. A partial one has rows that a copy would lose.
func (w *worker) copyAgain(t *Table, partial bool, reason string) {
	switch {
	case t.AwaitsCopy():
	case partial:
		t.Stop(pgerror.New(pgerror.ObjectNotInPrerequisiteState, "table %q is a partial replica, and needs a new copy", t.Target).WithDetail("%s", reason).
			WithHint("Save any rows that only the replica has, and run serac.resync for the table."))
	default:
		t.NeedCopy()
		delete(w.partings, t.Target)
		w.announceCopy(*t, reason)
	}
}

// release lets a replica go, with its rows.
func (w *worker) release(ctx context.Context, sub *subscription.Subscription, t Table, outcome source.Outcome) error {
	err := catalogdb.Transact(ctx, w.storage.Records.DB, func(tx *sql.Tx) error { return subscription.RemoveTables(tx, t.Target) })
	if err != nil {
		return err
	}
	w.freeIndexes(sub.ID, []Table{t})
	cause := "was dropped or has moved away"
	if outcome == source.Superseding {
		cause = "has taken the name of another table"
	}
	w.warn(pgerror.New(pgerror.GeneralWarning, "table %q has left the subscription, since its source %s", t.Target, cause).WithHint("It keeps its rows. Drop it if you do not need them."))
	return nil
}

// warn tells the log, and the next caller of serac.sync.
func (w *worker) warn(report *pgerror.Error) {
	slog.Warn(report.Message, "subscription", w.name, "detail", report.Detail, "hint", report.Hint)
	w.status.addWarning(report)
}

func targetOf(options Options, from source.Table) iceberg.Name {
	return iceberg.Name{Namespace: cmp.Or(options.TargetSchema, from.Schema), Table: from.Name}
}

// yieldToFormer is for a table that has taken the name of a dropped one. As within one batch, it feeds that one's replica
// from now on, which has the grants and the views. So it leaves the subscription, and the next session has it join again.
func (w *worker) yieldToFormer(ctx context.Context, sub *subscription.Subscription, t Table, name iceberg.Name) error {
	if !sub.Options.AutoRefresh || t.Source.Partial {
		return nil
	}
	replaceable, err := w.isReplaceable(ctx, sub, name)
	if err != nil || !replaceable {
		return err
	}
	return cmp.Or(w.release(ctx, sub, t, source.Superseding), error(apply.TableLeft))
}

// followName renames a replica after its source, or stops it if that is refused.
func (w *worker) followName(ctx context.Context, sub *subscription.Subscription, t *Table, now source.Table) error {
	renamed := *t
	renamed.Target, renamed.Source.Schema, renamed.Source.Name = targetOf(sub.Options, now), now.Schema, now.Name
	var err error
	if renamed.Target != t.Target {
		if err := w.yieldToFormer(ctx, sub, *t, renamed.Target); err != nil {
			return err
		}
		err = w.storage.Host.Rename(ctx, sub.Writer(), t.Target, renamed.Target, func(tx *sql.Tx) error {
			return errors.Join(subscription.RemoveTables(tx, t.Target), subscription.SaveTables(tx, sub.ID, []Table{renamed}))
		})
		w.freeIndexes(sub.ID, []Table{*t})
	}
	if refusal, refused := errors.AsType[*pgerror.Error](err); refused {
		t.Stop(pgerror.New(pgerror.ObjectNotInPrerequisiteState, "table %q cannot follow its source to the name %q", t.Target, renamed.Target).
			WithDetail("%s.", refusal.Message).WithHint("Mend that, or rename the source again, and run serac.resync for the table."))
		return nil
	}
	if err == nil {
		*t = renamed
	}
	return err
}

// setAside records a failure that concerns some tables, so that the next session goes on with the others.
func (w *worker) setAside(ctx context.Context, session *apply.Session, cause error) error {
	stale, isStale := errors.AsType[*source.Stale](cause)
	fault, isFault := errors.AsType[*apply.Fault](cause)
	concerned := map[iceberg.Name]apply.Plan{}
	for _, plan := range session.Plans {
		if isStale && slices.Contains(stale.Tables, plan.Now.ID) || isFault && plan.Target == fault.Target {
			if isStale && stale.Altered && session.Subscription.Options.StopAtChanges && plan.State != subscription.Copying && !plan.Last {
				return errStopAtChange(plan.Source, stale.Reason)
			}
			concerned[plan.Target] = plan
		}
	}
	if len(concerned) == 0 {
		return cause
	}
	sub, err := w.storage.Records.Load(ctx, w.name)
	for i := 0; sub != nil && i < len(sub.Tables) && err == nil; i++ {
		t := sub.Tables[i]
		if plan, found := concerned[t.Target]; found && (!isStale || !w.putOffCopy(plan, stale)) {
			if isStale {
				w.copyAgain(&t, plan.Now.Partial || t.Source.Partial, stale.Reason)
			} else {
				t.Stop(fault.Report)
			}
			err = w.save(ctx, sub, t)
		}
	}
	return cmp.Or(err, error(apply.TableSetAside))
}
