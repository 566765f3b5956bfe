package worker

import (
	"cmp"
	"context"
	"database/sql"
	"log/slog"
	"reflect"
	"slices"

	"serac/iceberg"
	"serac/internal/catalogdb"
	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/claim"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// planner decides what becomes of each table: before a session from the source's review, and after it from its failure.
// It remembers what need not outlast a worker.
type planner struct {
	name    string
	storage *subscription.Storage
	claims  *claim.Registry
	status  *Status

	drains map[iceberg.Name]drain
	// drainsChanged is set once a session has added to drains, or shortened one. That counts as progress.
	drainsChanged bool
	failedCopies  map[iceberg.Name]failedCopy
	// lastUnreadable is the table whose files ended the last session.
	lastUnreadable iceberg.Name
}

func newPlanner(config Config, name string, status *Status) *planner {
	return &planner{
		name:         name,
		storage:      config.Storage,
		claims:       config.Claims,
		status:       status,
		drains:       map[iceberg.Name]drain{},
		failedCopies: map[iceberg.Name]failedCopy{},
	}
}

// plan reviews the source's tables, and decides for each whether it is streamed, copied again, stopped or let go.
func (p *planner) plan(ctx context.Context, session *apply.Session) error {
	sub := session.Subscription
	records := slices.DeleteFunc(slices.Clone(sub.Tables), func(t subscription.Table) bool { return t.AwaitsHandover })
	var described []source.Table
	for _, t := range records {
		described = append(described, t.Source)
	}
	review, err := session.Link.Review(ctx, described)
	if err != nil {
		return err
	}
	session.Plan.Reviewed = review.Position
	for i, t := range records {
		if diff := review.Tables[i]; sub.Options.StopAtChanges && diff.Alteration != "" && t.NeedsBacklog() {
			return errStopAtChange(t.Source, diff.Alteration)
		}
	}
	for i, t := range records {
		if err := p.planTable(ctx, session, t, review.Tables[i]); err != nil {
			return err
		}
	}
	// A handover streams the old publications, whose tables no longer matter.
	if session.Plan.Until != "" {
		return nil
	}
	return p.planOthers(ctx, session, review)
}

func errStopAtChange(table source.Table, alteration string) error {
	return pgerror.New(pgerror.ObjectNotInPrerequisiteState,
		"table %q changed on the publisher, and schema_changes is 'stop'", table.Label()).
		WithDetail("%s", alteration).
		WithHint("Set schema_changes = 'apply' to follow the change, or run serac.resync to copy the table again.")
}

func (p *planner) planTable(
	ctx context.Context, session *apply.Session, stored subscription.Table, diff source.TableDiff,
) error {
	sub := session.Subscription
	t := stored
	// Its publications may just have made it partial.
	partial := t.Source.Partial || diff.Table.Partial
	needsBacklog := t.NeedsBacklog()
	mayDrain := needsBacklog && sub.Options.ChangeLog && !partial && diff.Separable
	if mayDrain && p.planDrain(session, t, diff) {
		return nil
	}
	if d, decided := p.drains[t.Target]; decided && t.AwaitsCopy() {
		p.announceCopy(t, d.reason)
	}
	// If a later change has ruled out the drain, the stream shows the need for a copy again.
	delete(p.drains, t.Target)

	switch outcome := diff.Outcome; {
	case needsBacklog && (outcome == source.Unpublished || outcome == source.Dropped):
		planLastBatch(session, t, t.Source)
		return nil
	case outcome == source.Dropped || outcome == source.Superseding:
		return p.release(ctx, sub, t, outcome)
	}
	p.changeState(&t, diff, partial)
	p.gateCopy(session, &t, cmp.Or(diff.Unfit, diff.Unreadable))
	if t.IsStreamed() {
		if err := p.followName(ctx, sub, &t, diff.Table); err != nil {
			return err
		}
	}
	if !reflect.DeepEqual(t, stored) {
		if err := p.save(ctx, sub, t); err != nil {
			return err
		}
	}
	if t.IsStreamed() {
		p.planStream(session, t, diff, mayDrain)
	}
	return nil
}

// changeState moves a table that stays in the subscription to the state that a review calls for.
func (p *planner) changeState(t *subscription.Table, diff source.TableDiff, partial bool) {
	switch {
	case diff.Outcome == source.Unpublished:
		t.Unpublish()
	case t.State == subscription.Unpublished:
		p.copyAgain(t, partial, "It has come back into the publications.")
	case t.NeedsBacklog() && diff.Unfit != nil:
		p.copyAgain(t, partial, diff.Unfit.Message+".")
	case t.NeedsBacklog() && diff.Outcome == source.Rewritten:
		p.copyAgain(t, partial, diff.Alteration)
	}
}

// planStream has a session take a table's changes, to apply them or to hold them for its copy.
func (p *planner) planStream(session *apply.Session, t subscription.Table, diff source.TableDiff, mayDrain bool) {
	now := diff.Table
	now.Since = t.Source.Since
	now.Partial = now.Partial || t.Source.Partial
	if t.State == subscription.Copying {
		now.Since = max(now.Since, session.Plan.Reviewed)
		now.Uncopied = true
	} else if diff.Outcome == source.Evolved {
		commitAtReview(session)
	}
	session.Plan.Tables = append(session.Plan.Tables, replica.Plan{
		Table:        t,
		Now:          now,
		Changed:      diff.Outcome != source.Same,
		MayDrain:     mayDrain,
		FailedCopies: p.failedCopies[t.Target].count,
	})
}

// planLastBatch has a session take a table's changes up to the review, in a shape that it had, and then end.
func planLastBatch(session *apply.Session, t subscription.Table, shape source.Table) {
	session.Plan.Tables = append(session.Plan.Tables, replica.Plan{Table: t, Now: shape, Changed: true, Last: true})
	commitAtReview(session)
}

// commitAtReview has a session's first commit be at its review, which is where the tables are known to be as planned.
func commitAtReview(session *apply.Session) { session.Plan.Barrier = session.Plan.Reviewed }

func (p *planner) announceCopy(t subscription.Table, reason string) {
	slog.Warn("a table will be copied again", "subscription", p.name, "table", t.Target.String(), "reason", reason)
}

// save stores a table's record at once, and reports its problem if it has one.
func (p *planner) save(ctx context.Context, sub *subscription.Subscription, t subscription.Table) error {
	switch {
	case t.Problem == nil:
	case t.State == subscription.Retrying:
		p.status.addFailure(t.Problem, true)
		slog.Warn("a copy will be tried again, and the other tables go on", "subscription", p.name, "error", t.Problem)
	default:
		p.status.addFailure(t.Problem, t.AwaitsCopy())
		slog.Error("a table has stopped, and the others go on", "subscription", p.name, "table", t.Target.String(),
			"error", t.Problem, "detail", t.Problem.Detail, "hint", t.Problem.Hint)
	}
	return catalogdb.Transact(ctx, p.storage.Records.DB, func(tx *sql.Tx) error {
		return subscription.SaveTables(tx, sub.ID, []subscription.Table{t})
	})
}

// copyAgain is for a table whose rows can no longer be proved right. A partial one has rows that a copy would lose.
func (p *planner) copyAgain(t *subscription.Table, partial bool, reason string) {
	switch {
	case t.AwaitsCopy():
	case t.Source.StreamOnly:
		t.Stop(source.ErrCannotCopy(t.Source).WithDetail("%s", reason))
	case partial:
		t.Stop(pgerror.New(pgerror.ObjectNotInPrerequisiteState, "table %q is a partial replica, and needs a new copy",
			t.Target).WithDetail("%s", reason).
			WithHint("Save any rows that only the replica has, and run serac.resync for the table."))
	default:
		t.NeedCopy()
		delete(p.drains, t.Target)
		p.announceCopy(*t, reason)
	}
}

// release lets a replica go, with its rows.
func (p *planner) release(
	ctx context.Context, sub *subscription.Subscription, t subscription.Table, outcome source.Outcome,
) error {
	err := catalogdb.Transact(ctx, p.storage.Records.DB, func(tx *sql.Tx) error {
		return subscription.RemoveTables(tx, t.Target)
	})
	if err != nil {
		return err
	}
	p.storage.FreeIndexes(sub.ID, t)
	cause := "was dropped or has moved away"
	if outcome == source.Superseding {
		cause = "has taken the name of another table"
	}
	p.warn(pgerror.New(pgerror.GeneralWarning, "table %q has left the subscription, since its source %s",
		t.Target, cause).WithHint("It keeps its rows. Drop it if you do not need them."))
	return nil
}

// warn tells the log, and the next caller of serac.sync.
func (p *planner) warn(report *pgerror.Error) {
	slog.Warn(report.Message, "subscription", p.name, "detail", report.Detail, "hint", report.Hint)
	p.status.AddWarning(report)
}
