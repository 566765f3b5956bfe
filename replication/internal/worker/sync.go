package worker

import (
	"crypto/rand"
	"log/slog"
	"slices"

	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// This file has how a table gets a sync. One that starts from nothing is stored with the plan. One that goes on from
// the replica's rows is stored by the session's first batch, at the review's position: until then, the next session
// finds the same need again.

// doubt is for a table whose rows can no longer be proved right. A partial one has rows that a repair would lose.
func (p *planner) doubt(t *subscription.Table, partial bool, reason string) {
	mustKeepRows := t.Sync != nil && t.Sync.Partial || partial && !t.AwaitsCopy()
	switch {
	case t.Source.StreamOnly:
		t.Stop(source.ErrCannotCopy(t.Source).WithDetail("%s", reason))
	case mustKeepRows:
		t.Stop(subscription.ErrPartialInDoubt(*t, reason))
	default:
		if !t.InDoubt {
			slog.Warn("a table is in doubt, and will be compared with its source or copied", "subscription", p.name,
				"table", t.Target.String(), "reason", reason)
		}
		t.Doubt()
	}
}

// noteSuspicion reports whether a table has newly to be compared at once, though nothing is known to be wrong.
func (p *planner) noteSuspicion(t *subscription.Table, instance, suspicion string) bool {
	if suspicion == "" && t.Instance != "" && t.Instance != instance {
		suspicion = "Its source has restarted, and may have been restored or replaced."
	}
	t.Instance = instance
	if suspicion == "" {
		return false
	}
	slog.Info("a table will be compared with its source", "subscription", p.name, "table", t.Target.String(),
		"reason", suspicion)
	t.Suspect()
	return true
}

// startSync is for a table that needs no change from before a review's position.
func startSync(t *subscription.Table, diff source.TableDiff, reviewed source.Position) {
	now := diff.Table
	now.Since = max(t.Source.Since, reviewed)
	now.Partial = now.Partial || t.Source.Partial
	t.Sync = &subscription.Sync{ID: rand.Text(), Source: now, From: now.Since, Rewrote: diff.Rewrote}
	t.Suspected = false
}

// amendSync puts all rows in doubt up to a review's position. The table keeps the changes that are held for it.
func amendSync(t *subscription.Table, diff source.TableDiff, reviewed source.Position) {
	sync := subscription.Sync{ID: rand.Text(), From: reviewed}
	sync.Rewrote = slices.Concat(diff.Rewrote, diff.Migration.Columns())
	if earlier := t.Sync; earlier != nil {
		sync.ID = earlier.ID
		sync.Rewrote = append(sync.Rewrote, earlier.Rewrote...)
		for _, step := range earlier.Steps() {
			sync.Rewrote = append(sync.Rewrote, step.Columns()...)
		}
	}
	t.Sync = &sync
	t.InDoubt = false
	t.Suspected = false
}

// followsMigration reports whether a table that is ready can go on without a comparison of all its values.
func followsMigration(diff source.TableDiff, partial bool) bool {
	rewroteColumns := diff.Outcome == source.Rewritten && len(diff.Rewrote) > 0
	hasKey := diff.Table.Key != nil && !diff.Table.Whole && !diff.Table.Loose
	return diff.Outcome == source.Migrated || partial && rewroteColumns && hasKey && diff.Unreadable == nil
}

func startMigration(t *subscription.Table, diff source.TableDiff, partial bool, reviewed source.Position) {
	t.NeedCopy()
	t.Sync = &subscription.Sync{ID: rand.Text(), From: reviewed, Partial: partial}
	if diff.Outcome == source.Migrated {
		t.Sync.Migration = &diff.Migration
		return
	}
	for _, id := range diff.Rewrote {
		isKey := slices.Contains(diff.Table.Key, slices.Index(diff.Table.ColumnIDs, id))
		if !isKey && keepsType(t.Source, diff.Table, id) {
			t.Sync.Unsure = append(t.Sync.Unsure, id)
		} else {
			t.Sync.Rewrote = append(t.Sync.Rewrote, id)
		}
	}
}

// extendsMigration reports whether a table's sync follows a migration, and can take the next one too.
func extendsMigration(t subscription.Table, diff source.TableDiff) bool {
	if diff.Outcome != source.Migrated || t.Sync == nil || t.Sync.Migration == nil || t.InDoubt {
		return false
	}
	// A region that has yet to be compared may be bounded by an old label.
	losesBounds := len(diff.Migration.Labels) > 0 && len(t.Sync.Refilled()) > 0
	return hasSameKey(t.Sync.Source, diff.Table) && !losesBounds
}

// extendMigration takes the checkpoint, before which no held change shows the new migration.
func extendMigration(t *subscription.Table, diff source.TableDiff, partial bool, checkpoint, reviewed source.Position) {
	earlier := t.Sync.Steps()
	earlier[len(earlier)-1].Until = checkpoint
	t.Sync = &subscription.Sync{
		ID:        t.Sync.ID,
		From:      reviewed,
		Migration: &diff.Migration,
		Earlier:   earlier,
		Partial:   partial || t.Sync.Partial,
	}
}

// keepsType reports whether the column with an ID was there before, with the type that it has now.
func keepsType(before, now source.Table, id int) bool {
	was := slices.Index(before.ColumnIDs, id)
	is := slices.Index(now.ColumnIDs, id)
	return was >= 0 && is >= 0 && before.Columns[was].Type == now.Columns[is].Type &&
		before.Columns[was].Postgres.Bare() == now.Columns[is].Postgres.Bare()
}

// widenRewrite reports whether a partial replica's sync had columns that it was unsure of. It now rewrites those too.
func widenRewrite(t *subscription.Table) bool {
	if t.Sync == nil || len(t.Sync.Unsure) == 0 {
		return false
	}
	t.Sync.Rewrote = slices.Concat(t.Sync.Rewrote, t.Sync.Unsure)
	t.Sync.Unsure = nil
	return true
}

// hasSameKey reports whether two descriptions of a table name its rows alike.
func hasSameKey(before, now source.Table) bool {
	return before.Whole == now.Whole && before.Loose == now.Loose &&
		slices.EqualFunc(before.Key, now.Key, func(i, j int) bool { return before.ColumnIDs[i] == now.ColumnIDs[j] })
}
