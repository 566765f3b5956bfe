package replication

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"serac/internal/task"

	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// A source is asked for its backlog at most once in backlogLifetime, however often anybody looks.
const backlogLifetime, backlogTimeout = 2 * time.Second, 3 * time.Second

// State is what a subscription is doing.
type State string

// The states. A retrying subscription goes on by itself once the cause is gone, and a stopped one does not.
const (
	Starting  State = "starting"
	Copying   State = "copying"
	Streaming State = "streaming"
	Retrying  State = "retrying"
	Stopped   State = "stopped"
	Disabled  State = "disabled"
)

// Table is a table of the source and the replica that it feeds.
type Table = subscription.Table

// Failures are those since the server started.
type Failures struct {
	WhileCopying, WhileApplying int64
	// Last is "" before the first.
	Last   string
	LastAt time.Time
}

// status outlasts a subscription's workers.
type status struct {
	progress apply.Progress

	mu       sync.Mutex
	failures Failures
	// warnings wait for the next caller of serac.sync.
	warnings []*pgerror.Error

	measuring  sync.Mutex
	backlog    *source.Backlog
	measuredAt time.Time
}

func (l *Launcher) status(id string) *status {
	found, _ := l.statuses.LoadOrStore(id, &status{})
	s, _ := found.(*status)
	return s
}

func (s *status) fail(err error, copying bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failures.Last, s.failures.LastAt = pgerror.From(err, pgerror.InternalError).Explained(), time.Now(); copying {
		s.failures.WhileCopying++
	} else {
		s.failures.WhileApplying++
	}
}

func (s *status) addWarning(report *pgerror.Error) {
	const mostWarnings = 100
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.warnings) < mostWarnings && !slices.ContainsFunc(s.warnings, func(other *pgerror.Error) bool { return *other == *report }) {
		s.warnings = append(s.warnings, report)
	}
}

func (s *status) takeWarnings() (warnings []*pgerror.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	warnings, s.warnings = s.warnings, nil
	return warnings
}

func isCopying(sub *subscription.Subscription) bool {
	return slices.ContainsFunc(sub.Tables, func(t Table) bool { return t.State == subscription.Copying })
}

func (l *Launcher) health(id, name string) *health {
	if w := l.worker(name); w != nil {
		return w.health.Load()
	}
	return l.bulletinOf(id).health()
}

func (s *status) currentFailures() Failures {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failures
}

// List returns all subscriptions in order of name. It asks no source.
func (l *Launcher) List(ctx context.Context) (summaries []Summary, err error) {
	all, err := l.storage.Records.All(ctx)
	if err == nil {
		err = l.member.Refresh(ctx)
	}
	for _, sub := range all {
		status, health := l.status(sub.ID), l.health(sub.ID, sub.Name)
		summary := Summary{
			ID: sub.ID, Settings: sub.Settings, Server: l.member.Name(), Committed: sub.Checkpoint.Position, Tables: sub.Tables, LeftOut: sub.LeftOut,
			Progress: status.progress.Report(), Failures: status.currentFailures(),
		}
		if l.member != nil && l.worker(sub.Name) == nil {
			elsewhere := l.bulletinOf(sub.ID)
			summary.Server, summary.Progress, summary.Failures = elsewhere.server, elsewhere.Progress, elsewhere.Failures
		}
		switch {
		case !sub.Enabled:
			summary.State = Disabled
		case health.lasting != nil && !health.retrying:
			summary.State = Stopped
		case health.lasting != nil || health.passing != nil:
			summary.State = Retrying
		case !summary.Progress.Connected:
			summary.State = Starting
		case slices.ContainsFunc(sub.Tables, func(t Table) bool { return t.ShownState() == string(subscription.Copying) }):
			summary.State = Copying
		default:
			summary.State = Streaming
		}
		summaries = append(summaries, summary)
	}
	return summaries, err
}

// Measure asks the sources, side by side, how much they keep for each subscription. A disabled one counts most.
func (l *Launcher) Measure(ctx context.Context, summaries []Summary) {
	ctx, cancel := context.WithTimeout(ctx, backlogTimeout)
	defer cancel()
	var asking task.Background
	for i := range summaries {
		if summary := &summaries[i]; summary.Options.Slot != "" && summary.Committed != "" {
			asking.Go(func() { summary.Backlog = l.backlog(ctx, summary) })
		}
	}
	asking.Wait()
}

func (l *Launcher) backlog(ctx context.Context, summary *Summary) *source.Backlog {
	s := l.status(summary.ID)
	s.measuring.Lock()
	defer s.measuring.Unlock()
	if time.Since(s.measuredAt) < backlogLifetime {
		return s.backlog
	}
	backlog, err := l.askBacklog(ctx, summary)
	if err != nil {
		slog.Debug("could not measure the backlog", "subscription", summary.Name, "error", err)
	}
	s.backlog = backlog
	s.measuredAt = time.Now()
	return backlog
}

// askBacklog returns nil with an error, and for a source that cannot tell.
func (l *Launcher) askBacklog(ctx context.Context, summary *Summary) (*source.Backlog, error) {
	from, err := l.openSource(ctx, summary.Settings)
	measurable, canTell := from.(source.Measurable)
	if err != nil || !canTell {
		return nil, err
	}
	backlog, err := measurable.Backlog(ctx, summary.Committed)
	if err != nil {
		return nil, err
	}
	return &backlog, nil
}
