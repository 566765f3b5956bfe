package apply

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"serac/iceberg"
	"serac/iceberg/maintenance"
	"serac/iceberg/warehouse"
	"serac/internal/pgerror"
	"serac/replication/internal/subscription"
)

// expiriesPerBatch bounds the commits for idle tables that one batch waits for.
const expiriesPerBatch = 4

// Vacuum asks for a table's maintenance now.
type Vacuum struct {
	Target iceberg.Name
	Effort maintenance.Effort
}

// chore is the maintenance of one version of a table. It runs beside the batches, and its result joins between two.
type chore struct {
	maintenance.Tasks
	table   *table
	version *iceberg.Table
	// answer is that of the VACUUM that asked for it, or nil.
	answer chan error

	compaction *maintenance.Compaction
	err        error
}

// doChores works through them one at a time. Both channels have room for one per table.
func (s *Session) doChores(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case c := <-s.chores:
			c.compaction, c.err = s.Catalog.Maintenance.Run(ctx, c.version, c.Tasks, s.Host.OldestQuery())
			s.choresDone <- c
		}
	}
}

// maintain runs between two batches, when no replica has anything uncommitted.
func (s *Session) maintain(ctx context.Context) (err error) {
	for range len(s.choresDone) {
		s.finishedChores = append(s.finishedChores, <-s.choresDone)
	}
	for len(s.finishedChores) > 0 && err == nil {
		c := s.finishedChores[0]
		s.finishedChores = s.finishedChores[1:]
		err = s.adopt(ctx, c)
	}
	s.Syncs.each(func(request *SyncRequest) {
		if request.Vacuum != nil && err == nil {
			err = s.startVacuum(ctx, request)
		}
	})
	expiries := 0
	for _, t := range s.written() {
		if t.held != nil || t.tended || t.replica.Heap() != nil || err != nil {
			continue
		}
		due := s.Catalog.Maintenance.Due(t.replica.Table())
		if due.Sweep && t.replica.Table().Snapshots().HasExpired() {
			expiries++
			due.Sweep = expiries <= expiriesPerBatch
		}
		if due.Compact || due.Sweep {
			err = s.start(ctx, &chore{table: t, Tasks: due})
		}
	}
	return err
}

func (s *Session) startVacuum(ctx context.Context, request *SyncRequest) error {
	tables := s.written()
	switch i := slices.IndexFunc(tables, func(t *table) bool { return t.Target == request.Vacuum.Target }); {
	case i < 0:
		s.Syncs.settle(request.Answer, pgerror.New(pgerror.ObjectNotInPrerequisiteState, "table %q is not following its source", request.Vacuum.Target).
			WithHint("Resync it first, or let it go with a refresh."))
	case tables[i].held == nil && !tables[i].tended:
		return s.start(ctx, &chore{table: tables[i], Tasks: maintenance.Tasks{Compact: true, Sweep: true, Effort: request.Vacuum.Effort}, answer: request.Answer})
	}
	return nil
}

func (s *Session) start(ctx context.Context, c *chore) (err error) {
	if c.version = c.table.replica.Table(); c.Sweep && c.version.Snapshots().HasExpired() {
		if c.version, err = s.Catalog.Maintenance.Expire(ctx, c.version); err != nil {
			return err
		}
		c.table.replica.Committed(c.version)
	}
	c.table.tended = true
	s.chores <- c
	return nil
}

// adopt commits a chore's compaction. A chore that has failed changes nothing, and holds up no batch,
// unless it has found that the table has lost a file.
func (s *Session) adopt(ctx context.Context, c *chore) error {
	t := c.table
	switch t.tended = false; {
	case warehouse.IsLost(c.err) && slices.Contains(s.tables, t):
		return c.err
	case c.err != nil:
		failure := fmt.Errorf("maintenance of table %q failed: %w", t.Target, c.err)
		s.Troubled(failure)
		s.Syncs.settle(c.answer, pgerror.From(failure, pgerror.IOError))
		return nil
	case c.compaction == nil:
		s.Syncs.settle(c.answer, nil)
		return nil
	}
	defer c.compaction.Close()
	now := t.replica.Table()
	change, err := c.compaction.Rebase(ctx, now)
	if change == nil || err != nil {
		c.compaction.Discard(ctx) // a VACUUM starts again
		return err
	}
	change.Properties = map[string]string{}
	for _, name := range []string{subscription.NameProperty, subscription.IDProperty, subscription.PositionProperty} {
		change.Properties[name] = now.Property(name)
	}
	versions, err := s.Catalog.Commit(ctx, []iceberg.Change{*change}, func(*sql.Tx) error { return nil })
	if err == nil {
		err = t.replica.Compacted(ctx, c.compaction, versions[0])
	}
	if err == nil {
		s.Syncs.settle(c.answer, nil)
	}
	return err
}

// dropChores discards what no commit has been given. The goroutine must have ended.
func (s *Session) dropChores(ctx context.Context) {
	for range len(s.choresDone) {
		s.finishedChores = append(s.finishedChores, <-s.choresDone)
	}
	for _, c := range s.finishedChores {
		if c.compaction != nil {
			c.compaction.Discard(ctx)
		}
	}
}
