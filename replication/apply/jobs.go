package apply

import (
	"context"
	"time"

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
	Copies       *tablesync.Copies
	Verification *tablesync.Verification
	Maintenance  *maintain.Jobs
}

// NewJobs runs them under ctx. Clear must come in the end.
func NewJobs(ctx context.Context, storage *subscription.Storage, tracker *progress.Tracker) *Jobs {
	return &Jobs{
		Copies:       tablesync.NewCopies(ctx, storage.Staging, tracker),
		Verification: tablesync.NewVerification(ctx, storage.Host, tracker),
		Maintenance:  maintain.New(ctx, storage.Host),
	}
}

// Clear gives up all jobs. No session may be running.
func (j *Jobs) Clear() {
	j.Copies.Clear()
	j.Verification.Clear()
	j.Maintenance.Clear()
}

// resume gives up the jobs whose tables have changed since the last session.
func (j *Jobs) resume(link source.Link, tables replica.Tables, checkpoint source.Position) {
	j.Copies.Resume(link, tables, checkpoint)
	j.Verification.Resume(link, tables)
	j.Maintenance.Resume(tables)
}

func (j *Jobs) endSession(cause error) {
	j.Copies.EndSession(cause)
	j.Verification.EndSession()
	// Their versions may be ones that another engine has cleaned up since. A second such fault would stop the table.
	if warehouse.IsLost(cause) || warehouse.IsForbidden(cause) {
		j.Verification.Clear()
		j.Maintenance.Clear()
	}
}

// copyLinger lets the copies of small tables share a commit.
const copyLinger = time.Second

// collectCopies has the next commit come soon if a copy has been read. It ends the session if any has failed, so that
// the next goes on without that table.
func (s *Session) collectCopies(ctx context.Context) error {
	anyRead, failures := s.Jobs.Copies.Collect()
	if anyRead {
		s.commitWithin(copyLinger)
	}
	if failures != nil {
		return s.endWith(ctx, failures)
	}
	return nil
}
