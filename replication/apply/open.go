package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication/internal/fold"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// checkUntouched makes sure that a replica is as the subscription left it.
func (s *Session) checkUntouched(ctx context.Context, t Plan, to *target.Target) error {
	tampered := func(how string) error {
		return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "table %q was changed by another program", t.Target).WithDetail("%s", how).WithHint(source.CopyAgain)
	}
	if to == nil {
		return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "table %q was dropped by another program", t.Target).
			WithHint("Run ALTER SUBSCRIPTION … REFRESH PUBLICATION WITH (overwrite_iceberg_data, create_tables_using = 'iceberg') to make it anew.")
	}
	switch lineage := to.Table.Snapshots().Lineage(); {
	case to.Table.Writable() != nil:
		return tampered(fmt.Sprintf("Now %v.", to.Table.Writable()))
	// A resync forgets the layout.
	case to.Layout() != t.Layout && t.Layout != "":
		return tampered("Its columns are no longer those that it had.")
	case t.State != subscription.Ready || to.Heap != nil:
		return nil
	case to.Table.Property(subscription.IDProperty) != s.Subscription.ID, lineage == iceberg.Changed:
		return tampered("Its rows are not those of Serac's last commit.")
	case lineage == iceberg.Untraceable:
		return &source.Stale{Tables: []string{t.Now.ID}, Reason: "Another program has compacted it, and expired the snapshots that would prove its rows unchanged."}
	case lineage == iceberg.Compacted:
		return cmp.Or(s.Catalog.AcceptCompaction(ctx, to.Table), error(TargetChanged))
	default:
		return nil
	}
}

// openTables returns the copies that have to be started.
func (s *Session) openTables(ctx context.Context) (wanted []*job, err error) {
	s.Copies.use(s.Link, s.Plans)
	resumed := map[iceberg.Name]bool{}
	var names []iceberg.Name
	for _, plan := range s.Plans {
		s.tables, names = append(s.tables, &table{Plan: plan}), append(names, plan.Target)
	}
	targets, err := s.Host.Targets(ctx, s.Subscription.Writer(), names)
	if err != nil {
		return nil, err
	}
	logs, err := s.findChangeLogs(ctx)
	if err != nil {
		return nil, err
	}
	for number, t := range s.tables {
		err := s.openTable(ctx, t, targets[number], logs[number])
		if report, lasting := errors.AsType[*pgerror.Error](err); lasting {
			return nil, &Fault{t.Target, report}
		} else if err != nil {
			return nil, err
		}
		c := tableCopy{number: number, target: t.replica.Table(), mapping: t.mapper.Mapping, adjustments: t.adjustments}
		switch t.State {
		case subscription.Copying:
			if err := t.checkPrivileges(ctx, target.Inserts); err != nil {
				return nil, err
			}
			if t.job = s.Copies.resume(t, s.committed); t.job == nil {
				t.job = &job{tableCopy: c, logged: t.newLoggedCopy(), patience: patienceAfter(t.FailedCopies)}
				wanted = append(wanted, t.job)
			} else {
				resumed[t.Target], t.Source.Since = true, t.job.shape.Since
			}
		case subscription.Emptying:
			c.position = s.committed
			s.copies = append(s.copies, c)
		default:
			continue
		}
		t.held = s.Staging.NewLog()
		s.uncopied++
	}
	s.Copies.keepOnly(resumed)
	return wanted, nil
}

// openTable gives the target the source's present columns. Readers see them with the next commit of its rows.
func (s *Session) openTable(ctx context.Context, t *table, found, log *target.Target) error {
	if err := s.checkUntouched(ctx, t.Plan, found); err != nil {
		return err
	}
	before, now := t.Source, t.Now
	// The source may retire columns for the change log alone.
	if !s.Subscription.Options.KeepDropped {
		before, now = before.WithoutRetired(), now.WithoutRetired()
	}
	to, kept, err := target.Evolution{
		Before: before, Now: now, Kept: t.Kept, KeepDropped: s.Subscription.Options.KeepDropped, Replacing: t.State == subscription.Copying && !t.KeepsRows,
		Fed: found.Table.Property(subscription.IDProperty) != "",
	}.Apply(ctx, found)
	if err != nil {
		return err
	}
	t.reshaped, t.edited = to != found, t.Last || to != found || !reflect.DeepEqual(t.Source, t.Now)
	t.Source, t.Kept, t.Layout = t.Now, kept, to.Layout()
	if t.mapper.Mapping, err = target.NewMapping(ctx, s.Host, now, to); err != nil {
		return err
	}
	t.mapper.IsPlain = t.mapper.IsPlain && now.Retired == t.Now.Retired
	t.authorize, t.adjustments = to.Authorize, &adjustments{storage: s.Storage, name: to.Adjustments}
	t.replica = fold.NewReplica(to, t.mapper.Shape, s.Staging, subscription.IndexName(s.Subscription.ID, t.Target))
	return s.openChangeLog(ctx, t, before, found, to, log)
}
