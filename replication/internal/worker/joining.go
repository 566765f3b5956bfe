package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/fault"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// planOthers accounts for every published table that the subscription lacks: each joins it, or is listed as left out.
func (p *planner) planOthers(ctx context.Context, session *apply.Session, review source.Review) error {
	sub := session.Subscription
	var leftOut []subscription.LeftOut
	for _, diff := range review.Joined {
		reason, err := p.join(ctx, session, diff)
		if err != nil {
			return err
		}
		if reason != nil {
			leftOut = append(leftOut, subscription.NewLeftOut(sub.Options, diff.Table, reason))
		}
	}
	parentsLeftOut, err := p.planParents(ctx, session, review.Parents)
	if err != nil {
		return err
	}
	leftOut = append(leftOut, parentsLeftOut...)
	if slices.Equal(leftOut, sub.LeftOut) {
		return nil
	}
	// The last session gave up its batch when it saw a new table. Without this commit, a source that makes tables more
	// often than batches are due would never have one.
	commitAtReview(session)
	for _, table := range leftOut {
		if !slices.Contains(sub.LeftOut, table) {
			warning := table.Warning()
			slog.Warn(warning.Message, "subscription", p.name, "detail", warning.Detail, "hint", warning.Hint)
		}
	}
	return p.storage.Records.SaveLeftOut(ctx, sub.ID, leftOut)
}

// join takes on a table that has entered the publications, or returns why it is left out.
func (p *planner) join(
	ctx context.Context, session *apply.Session, diff source.TableDiff,
) (reason *pgerror.Error, _ error) {
	sub := session.Subscription
	if obstacle := cmp.Or(diff.Unfit, diff.Unreadable); obstacle != nil {
		return obstacle, nil
	}
	if sub.Options.AwaitsRefresh {
		return pgerror.New(pgerror.ObjectNotInPrerequisiteState,
			"the subscription was made with connect = false, and has had no refresh").
			WithHint("Run ALTER SUBSCRIPTION … REFRESH PUBLICATION."), nil
	}
	if !sub.Options.AutoRefresh {
		return pgerror.New(pgerror.ObjectNotInPrerequisiteState,
			"auto_refresh is off, and no refresh has taken on table %q", diff.Table.Label()).
			WithHint("Run ALTER SUBSCRIPTION … REFRESH PUBLICATION, or set auto_refresh."), nil
	}
	joined, err := p.claims.Join(ctx, sub, diff.Table)
	if err != nil {
		return retryLater(session, err)
	}
	commitAtReview(session)
	return nil, p.planTable(ctx, session, joined, diff)
}

// retryLater turns an error from Serac's own side into the reason why a table is left out, if that is all that it
// concerns. No link notices when it has been mended, so the next serac.sync looks again.
func retryLater(session *apply.Session, err error) (reason *pgerror.Error, _ error) {
	reason, isReport := errors.AsType[*pgerror.Error](err)
	if !isReport || reason.Code == pgerror.IOError {
		return nil, err
	}
	retry := apply.Retry{Failed: time.Now()}
	if fault.Classify(err) == fault.NeedsOperator {
		retry.Due = retry.Failed.Add(longestCopyRetry)
	}
	session.Plan.Retry = session.Plan.Retry.Or(retry)
	return reason, nil
}

// planParents lets queries read partitioned tables and inheritance parents as on the source.
// It returns those that it cannot.
func (p *planner) planParents(
	ctx context.Context, session *apply.Session, found []source.Parent,
) (leftOut []subscription.LeftOut, _ error) {
	// Tables may have joined, left or been renamed since the session loaded them.
	sub, err := p.storage.Records.Require(ctx, p.name)
	if err != nil {
		return nil, err
	}
	set, sources, err := p.claims.ParentsOf(ctx, sub, found)
	if err != nil {
		return nil, err
	}
	if len(set.Parents) > 0 {
		commitAtReview(session)
	}
	refusals, err := p.storage.Host.SetParents(ctx, sub.Writer(), set)
	if err != nil {
		return nil, err
	}
	for i, refusal := range refusals {
		if refusal == nil {
			continue
		}
		reason, err := retryLater(session, fault.OfWarehouse(ctx, refusal))
		if err != nil {
			return nil, err
		}
		leftOut = append(leftOut, subscription.NewLeftOut(sub.Options, sources[i], reason))
	}
	session.Plan.ReachedReview = func(ctx context.Context) error {
		set.Reached = true
		_, err := p.storage.Host.SetParents(ctx, sub.Writer(), set)
		return err
	}
	return leftOut, nil
}
