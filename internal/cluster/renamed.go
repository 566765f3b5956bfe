package cluster

import (
	"context"
	"time"
)

// Standing is the old name of LeaseStatus.
type Standing = LeaseStatus

// Standing is the old name of Status.
func (m *Member) Standing(name string) LeaseStatus { return m.Status(name) }

// Look is the old name of Refresh.
func (m *Member) Look(ctx context.Context) error { return m.Refresh(ctx) }

// TellQueries is the old name of ShareOldestQuery.
func (m *Member) TellQueries(oldest func() time.Time) { m.ShareOldestQuery(oldest) }

// Tell is the old name of SetNote.
func (l *Lease) Tell(note func() []byte) { l.SetNote(note) }
