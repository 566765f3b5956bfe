package mysql

// Tools put one table in the place of another with two statements, between which the name is free. A replica stays with
// its name through that, wherever a review falls.

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/statement"
)

const (
	// For claimSeconds after a rename, a replica goes back to its old name if another table takes that.
	claimSeconds = 3600
	// For graceSeconds after a drop, a review waits for a table of that name, as a dump's restore makes one.
	graceSeconds = 5
	gracePause   = 100 * time.Millisecond
)

// former is the key of a name, and when it was given up.
type former struct {
	Name    statement.Name `json:"name"`
	Vacated int64          `json:"vacated"`
}

func (t *trail) former() former {
	if first := t.stages[0].name; first != t.last().name {
		return former{first, t.vacated}
	}
	return t.before.Former
}

func (c *connection) clock(ctx context.Context) (seconds int64, err error) {
	now, err := c.first(ctx, "SELECT unix_timestamp()")
	if err != nil {
		return 0, err
	}
	return number(now[0]), nil
}

// awaitSuccessors reports whether the catalog is still good. Under auto_refresh, a successor takes over the replica at any time.
func (l *link) awaitSuccessors(ctx context.Context, conn *connection, trails []*trail) (settled bool, _ error) {
	for _, t := range trails {
		name := t.stages[0].name
		for t.dropped && t.vacated != 0 && !l.server.config.AutoRefresh && l.found.catalog[name] == nil && l.selection.has(name) {
			now, err := conn.clock(ctx)
			if err != nil {
				return false, err
			} else if max(now-t.vacated, t.vacated-now) >= graceSeconds {
				break
			}
			time.Sleep(gracePause)
			if p, err := conn.probe(ctx, t.before.Name); err != nil || !p.missing && !p.unreadable {
				return false, err
			}
		}
	}
	return true, nil
}

// reclaimNames gives the replicas that have followed a rename their old names, unless a table has brought its own replica there.
func (l *link) reclaimNames(ctx context.Context, conn *connection, trails []*trail, names []statement.Name, taken map[statement.Name]bool) error {
	now, err := conn.clock(ctx)
	for i, t := range trails {
		// A table keeps its fingerprint until its copy commits, so its replica may have followed a rename that the log has passed since.
		was, unsaved := t.former(), !slices.ContainsFunc(t.stages, func(s stage) bool { return s.name == names[i] })
		if unsaved {
			was = former{t.stages[0].name, now}
		}
		if err != nil || !unsaved && t.last().name != names[i] || now-was.Vacated > claimSeconds {
			continue
		}
		l.names = append(l.names, was.Name)
		brought := func(other *trail) bool { return other != t && !other.dropped && other.last().name == was.Name }
		if l.found.catalog[was.Name] != nil && !taken[was.Name] && !slices.ContainsFunc(trails, brought) {
			taken[names[i]], taken[was.Name], names[i] = false, true, was.Name
			t.supersede(l.reviewedAt)
		}
	}
	return err
}

// departures has the fingerprints to save with the last batch of the tables that were renamed out of the publications.
// Once the log has passed that, they could not be told from dropped ones.
func (l *link) departures() (fingerprints map[int]json.RawMessage, err error) {
	fingerprints = map[int]json.RawMessage{}
	for _, t := range l.tables {
		if t.Outcome == source.Unpublished && t.last().name != t.stages[0].name && err == nil {
			departed := *t.before
			departed.Departed = true
			fingerprints[t.index], err = json.Marshal(departed)
		}
	}
	return fingerprints, err
}
