package replication

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"serac/internal/task"

	"github.com/cenkalti/backoff/v5"

	"serac/iceberg"
	"serac/internal/catalogdb"
	"serac/internal/cluster"
	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

const (
	firstRetry   = 200 * time.Millisecond
	longestRetry = 15 * time.Second
	// A refused session may have cost the source a slot and part of a copy, so it is retried less often.
	refusedFactor = 4
	// A session that has lasted this long starts the back-off afresh.
	settledAfter = time.Minute
	// idleSessions is how many may end for a change of the tables, all at one position, before that counts as a fault.
	idleSessions = 10
)

// worker runs one session of a subscription after another.
type worker struct {
	id, name string
	*Launcher
	lease  *cluster.Lease
	syncs  apply.Syncs
	cancel context.CancelFunc
	done   chan struct{}
	health atomic.Pointer[health]
	status *status
	copies *apply.Copies
	// asText and asWholes are set once the source has needed them.
	asText, asWholes bool
	// suspect is the table whose files ended the last session.
	suspect      iceberg.Name
	partings     map[iceberg.Name]parting
	failedCopies map[iceberg.Name]failedCopy
	// putOff is set if the last session has added to partings, or shortened one.
	putOff bool
	// idleRestarts counts those in a row that have left the subscription at one checkpoint, idleAt.
	idleRestarts int
	idleAt       source.Checkpoint
}

// startWorker runs one until it is cancelled or loses its lease, which all its commits check.
func startWorker(l *Launcher, sub *subscription.Subscription, lease *cluster.Lease) *worker {
	ctx, cancel := context.WithCancel(lease.Fence(lease.Context()))
	w := &worker{
		lease: lease, id: sub.ID, name: sub.Name, status: l.status(sub.ID), Launcher: l, syncs: apply.Syncs{Requests: make(chan apply.SyncRequest)},
		cancel: cancel, done: make(chan struct{}), partings: map[iceberg.Name]parting{}, failedCopies: map[iceberg.Name]failedCopy{},
	}
	w.health.Store(&health{})
	lease.SetNote(w.bulletin)
	task.Go(func() {
		defer close(w.done)
		task.Supervise(ctx, w.run)
		if lease.Context().Err() != nil {
			slog.Info("this server no longer holds the subscription", "subscription", w.name)
		}
		if lease.Release(); lease != nil {
			l.forget(w)
		}
	})
	return w
}

// errStoodDown ends a worker whose subscription another server had just disabled, renamed or dropped.
var errStoodDown = errors.New("the subscription is no longer to be run")

func (w *worker) run(ctx context.Context) {
	w.copies = apply.NewCopies(ctx, &w.status.progress)
	defer w.copies.Clear()
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstRetry, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: longestRetry}
	for {
		began := time.Now()
		sub, err := w.session(ctx)
		if ctx.Err() != nil || errors.Is(err, errStoodDown) {
			return
		}
		if time.Since(began) > settledAfter {
			pauses.Reset()
		}
		if reason, isRestart := apply.RestartOf(err); isRestart && w.mayRestart(sub, reason) {
			slog.Debug("starting a new session", "subscription", w.name, "reason", string(reason))
			continue
		}
		if !mayKeepCopies(err) {
			w.copies.Clear()
		}
		var retry <-chan time.Time
		switch classify(err) {
		case passing:
			retry = time.After(pauses.NextBackOff())
		case refused:
			retry = time.After(refusedFactor * pauses.NextBackOff())
		}
		w.report(err)
		disabled := w.disableOnError(ctx, sub, err)
		if w.syncs.Fail(err); disabled {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-retry:
		case request := <-w.syncs.Requests:
			w.syncs.Add(request)
		}
	}
}

// mayRestart is false once sessions have got nowhere, one after the other. Their reason then counts as a passing fault.
func (w *worker) mayRestart(sub *subscription.Subscription, reason apply.Restart) bool {
	switch {
	case reason.IsPaced():
		return true
	case sub.Checkpoint != w.idleAt || w.putOff:
		w.idleRestarts = 0
		w.idleAt = sub.Checkpoint
		w.putOff = false
	default:
		w.idleRestarts++
	}
	return w.idleRestarts < idleSessions
}

// mayKeepCopies is false if no session is coming, or if the changes that are held for them may be in its way.
func mayKeepCopies(cause error) bool {
	code := pgerror.From(cause, "").Code
	return classify(cause) != fatal && code != pgerror.ConfigurationLimitExceeded && code != pgerror.UndefinedFile
}

func (w *worker) disableOnError(ctx context.Context, sub *subscription.Subscription, cause error) bool {
	if sub == nil || !sub.Options.DisableOnError || classify(cause) == passing {
		return false
	}
	// Whoever sees it disabled must find the cause.
	w.lease.Renew(ctx)
	if err := w.storage.Records.Disable(ctx, sub.ID); err != nil {
		slog.Error("could not disable the subscription", "subscription", w.name, "error", err)
		return false
	}
	slog.Warn("the subscription has been disabled because of an error", "subscription", w.name)
	return true
}

// session returns the subscription as it last read it, or nil.
func (w *worker) session(ctx context.Context) (sub *subscription.Subscription, err error) {
	defer pgerror.Recover(&err)
	if sub, err = w.load(ctx); err != nil {
		return nil, err
	}
	if sub.Broken != nil {
		return sub, sub.Broken
	}
	if w.health.Load().overdue.IsZero() {
		w.markHealthy(sub)
	}
	if err = w.followCatalog(ctx, sub); err == nil {
		err = w.setCourse(ctx, sub)
	}
	if err == nil {
		err = w.replicate(ctx, sub, &w.syncs, "")
	}
	if gap, ok := errors.AsType[*source.Gap](err); ok && gap.Lasting {
		return sub, errors.Join(err, w.storage.Records.SaveBreak(ctx, sub.ID, gap))
	}
	if errors.Is(err, source.ErrNeedsText) && !w.asText {
		slog.Info("changes will travel as text", "subscription", w.name, "cause", err)
		w.copies.Clear()
		w.asText = true
		return sub, apply.ProtocolChanged
	}
	if errors.Is(err, source.ErrNeedsWholes) {
		slog.Warn("transactions will travel once they have committed", "subscription", w.name, "cause", err)
		w.asWholes = true
		return sub, apply.ProtocolChanged
	}
	return sub, explainStorage(err)
}

func (w *worker) load(ctx context.Context) (*subscription.Subscription, error) {
	// This waits for a commit whose reply was lost, and which Postgres may still be working on.
	if w.member != nil {
		if err := catalogdb.Transact(ctx, w.storage.Records.DB, catalogdb.Nothing); err != nil {
			return nil, err
		}
	}
	sub, err := w.storage.Records.Load(ctx, w.name)
	switch {
	case err != nil:
		return nil, err
	case w.member != nil && (sub == nil || sub.ID != w.id || !sub.Enabled):
		return nil, errStoodDown
	case sub == nil:
		return nil, noSuchSubscription(w.name)
	default:
		return sub, nil
	}
}

// replicate streams the followed publications, for ever if until is "".
func (w *worker) replicate(ctx context.Context, sub *subscription.Subscription, syncs *apply.Syncs, until source.Position) error {
	settings := sub.Settings
	// A stream must name some publication, even if none of them exists.
	if len(sub.Followed) > 0 {
		settings.Publications = sub.Followed
	}
	settings.Options.Binary = settings.Options.Binary && !w.asText
	if w.asWholes {
		settings.Options.Streaming = "off"
	}
	// A change log wants the last values of a dropped column, even if the replica does not.
	settings.Options.KeepDropped = settings.Options.KeepDropped || settings.Options.ChangeLog
	from, err := w.openSource(ctx, settings)
	if err != nil {
		return err
	}
	link, err := from.Connect(ctx, sub.Checkpoint)
	if err != nil {
		return err
	}
	defer link.Close()
	session := &apply.Session{
		Storage: w.storage, Subscription: sub, Link: link, Copies: w.copies, Syncs: syncs, Progress: &w.status.progress, Until: until,
		Healthy: func() { w.markHealthy(sub) },
		Troubled: func(err error) {
			w.status.fail(explainStorage(err), false)
			slog.Warn("a failure will be retried, and batches go on", "subscription", w.name, "error", err)
		},
	}
	if err := w.plan(ctx, session); err != nil {
		return err
	}
	err = session.Run(ctx)
	err = w.postponeCopies(session, err)
	err = w.blameTable(ctx, session, err)
	return w.setAside(ctx, session, err)
}
