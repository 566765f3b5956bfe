package apply

import (
	"context"

	"serac/iceberg/warehouse"
	"serac/replication/internal/maintain"
	"serac/replication/internal/progress"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/replication/tablesync"
)

// Jobs are a subscription's work on single tables. They outlast its sessions, so that neither a lost connection nor
// another table's migration costs a long one its progress.
type Jobs struct {
	Syncs       *tablesync.Syncs
	Verifier    *tablesync.Verifier
	Maintenance *maintain.Jobs
}

// NewJobs runs them under ctx. Clear must come in the end.
func NewJobs(
	ctx context.Context, storage *subscription.Storage, sub *subscription.Subscription, tracker *progress.Tracker,
) *Jobs {
	shared := tablesync.NewResources(storage, sub)
	return &Jobs{
		Syncs:       tablesync.NewSyncs(ctx, shared, tracker),
		Verifier:    tablesync.NewVerifier(ctx, shared, sub.Options),
		Maintenance: maintain.New(ctx, storage.Host),
	}
}

// Clear gives up all jobs. No session may be running.
func (j *Jobs) Clear() {
	j.Syncs.Clear()
	j.Verifier.Clear()
	j.Maintenance.Clear()
}

// start gives up the jobs whose tables have changed since the last session, and starts those that are missing.
func (j *Jobs) start(ctx context.Context, link source.Link, tables replica.Tables, checkpoint source.Position) error {
	j.Verifier.Resume(link, tables, checkpoint)
	j.Maintenance.Resume(tables)
	return j.Syncs.Start(ctx, link, tables, checkpoint)
}

func (j *Jobs) endSession(cause error) {
	j.Syncs.EndSession(cause)
	// Their versions may be ones that another engine has cleaned up since. A second such fault would stop the table.
	if warehouse.IsLost(cause) || warehouse.IsForbidden(cause) {
		j.Verifier.Clear()
		j.Maintenance.Clear()
	}
}

// collectSyncs ends the session if the job of any has failed, so that the next goes on without that.
func (s *Session) collectSyncs(ctx context.Context) error {
	if failures := s.Jobs.Syncs.Collect(); failures != nil {
		return s.endWith(ctx, failures)
	}
	return nil
}
