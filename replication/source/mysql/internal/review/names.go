package review

// Migration tools and restores replace a table in two statements: one renames or drops the old table, and the next
// gives its name to the new one. A review may fall between the two. This file keeps the replica with its name all the
// same.

import (
	"context"
	"slices"
	"time"

	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/history"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
)

const (
	// For claimSeconds after a rename, a replica goes back to its old name if another table takes that.
	claimSeconds = 3600
	// For graceSeconds after a drop, a review waits for a new table of that name.
	graceSeconds = 5
	gracePause   = 100 * time.Millisecond
)

// awaitRecreation waits for the tables that have just been dropped, and reports whether one has been created again.
// Under auto_refresh there is no need, since a new table takes over the replica at any time.
func (r *Review) awaitRecreation(ctx context.Context, conn *client.Conn, histories []*history.History) (bool, error) {
	for _, h := range histories {
		name := h.Versions[0].Name
		isMissing := h.Dropped && h.Vacated != 0 && r.found.Definitions[name] == nil && r.selection.Has(name)
		if !isMissing || r.config.AutoRefresh {
			continue
		}
		for {
			now, err := publisher.Clock(ctx, conn)
			if err != nil {
				return false, err
			}
			if max(now-h.Vacated, h.Vacated-now) >= graceSeconds {
				break
			}
			time.Sleep(gracePause)
			probe, err := catalog.ProbeTable(ctx, conn, h.Before.Name)
			if err != nil || !probe.Missing && !probe.Unreadable {
				return err == nil, err
			}
		}
	}
	return false, nil
}

// reclaimNames moves a replica that has followed a rename back to its old name, if another table now has that. It does
// not if that table brings its own replica. It updates match's names and taken.
func (r *Review) reclaimNames(
	ctx context.Context, conn *client.Conn,
	histories []*history.History, names []statement.Name, taken map[statement.Name]bool,
) error {
	now, err := publisher.Clock(ctx, conn)
	if err != nil {
		return err
	}
	for i, h := range histories {
		was := h.FormerName()
		// A table keeps its old fingerprint until its copy commits. Its replica may meanwhile have followed a rename
		// that is now behind the checkpoint, and then has a name that the history does not know.
		isKnown := slices.ContainsFunc(h.Versions, func(v history.Version) bool { return v.Name == names[i] })
		if !isKnown {
			was = catalog.FormerName{Name: h.Versions[0].Name, Vacated: now}
		}
		if isKnown && h.Latest().Name != names[i] || now-was.Vacated > claimSeconds {
			continue
		}
		r.watched = append(r.watched, was.Name)
		bringsReplica := func(other *history.History) bool {
			return other != h && !other.Dropped && other.Latest().Name == was.Name
		}
		if r.found.Definitions[was.Name] != nil && !taken[was.Name] && !slices.ContainsFunc(histories, bringsReplica) {
			taken[names[i]] = false
			taken[was.Name] = true
			names[i] = was.Name
			h.MarkDropped(r.Position)
		}
	}
	return nil
}
