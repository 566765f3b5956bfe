package replication

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"time"

	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// LeftOut is a published table that a subscription lacks.
type LeftOut = subscription.LeftOut

// LeftOutState is what users see as the state of such a table.
const LeftOutState = "left_out"

func newLeftOut(options Options, from source.Table, reason *pgerror.Error) LeftOut {
	return LeftOut{SourceSchema: from.Schema, SourceTable: from.Name, Target: targetOf(options, from), Reason: *reason}
}

// planOthers accounts for every published table that the subscription lacks: each joins it, or is listed as left out.
func (w *worker) planOthers(ctx context.Context, session *apply.Session, review source.Review) error {
	sub := session.Subscription
	var leftOut []LeftOut
	for _, reading := range review.Joined {
		reason, err := w.join(ctx, session, reading)
		if err != nil {
			return err
		}
		if reason != nil {
			leftOut = append(leftOut, newLeftOut(sub.Options, reading.Table, reason))
		}
	}
	parentsLeftOut, err := w.planParents(ctx, session, review.Parents)
	if err != nil {
		return err
	}
	leftOut = append(leftOut, parentsLeftOut...)
	if slices.Equal(leftOut, sub.LeftOut) {
		return nil
	}
	commitAtReview(session)
	for _, table := range leftOut {
		if !slices.Contains(sub.LeftOut, table) {
			warning := table.Warning()
			slog.Warn(warning.Message, "subscription", w.name, "detail", warning.Detail, "hint", warning.Hint)
		}
	}
	return w.storage.Records.SaveLeftOut(ctx, sub.ID, leftOut)
}

// commitAtReview has a session make up for the batch that the last one gave up when it saw a new table. Otherwise a source
// that makes tables more often than batches are due would never have one.
func commitAtReview(session *apply.Session) { session.NotBefore = session.Reviewed }

// join takes on a table that has entered the publications, or returns why it is left out.
func (w *worker) join(ctx context.Context, session *apply.Session, reading source.TableDiff) (reason *pgerror.Error, _ error) {
	sub := session.Subscription
	if obstacle := cmp.Or(reading.Unfit, reading.Unreadable); obstacle != nil {
		return obstacle, nil
	}
	if sub.Options.AwaitsRefresh {
		return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "the subscription was made with connect = false, and has had no refresh").
			WithHint("Run ALTER SUBSCRIPTION … REFRESH PUBLICATION."), nil
	}
	if !sub.Options.AutoRefresh {
		return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "auto_refresh is off, and no refresh has taken on table %q", reading.Table.Label()).
			WithHint("Run ALTER SUBSCRIPTION … REFRESH PUBLICATION, or set auto_refresh."), nil
	}
	definition := Definition{Settings: sub.Settings, CopyData: true, automatic: true}
	change := &tableChange{added: []Table{newTable(definition, reading.Table)}}
	err := w.claimTargets(ctx, definition, sub.ID, change, func(tx *sql.Tx) error {
		return subscription.SaveTables(tx, sub.ID, change.added)
	})
	if err != nil {
		return retryLater(session, err)
	}
	commitAtReview(session)
	return nil, w.planTable(ctx, session, change.added[0], reading, session.Reviewed)
}

// retryLater takes an error from Serac's own side, and returns it as a table's reason if that is all that it concerns.
// No link notices when it has been mended, so the next serac.sync looks again.
func retryLater(session *apply.Session, err error) (reason *pgerror.Error, _ error) {
	reason, isReport := errors.AsType[*pgerror.Error](err)
	if !isReport || reason.Code == pgerror.IOError {
		return nil, err
	}
	retry := apply.Retry{Failed: time.Now()}
	if classify(err) == refused {
		retry.Due = retry.Failed.Add(longestCopyRetry)
	}
	session.Retry = session.Retry.Or(retry)
	return reason, nil
}
