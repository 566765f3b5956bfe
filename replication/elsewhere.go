package replication

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"serac/internal/pgerror"
	"serac/replication/apply"
	"serac/replication/internal/subscription"
)

// bulletin is what a worker tells the other servers of itself, with each renewal of its lease.
type bulletin struct {
	Lasting  *pgerror.Error
	Passing  string
	Retrying bool
	Overdue  time.Time
	Progress apply.Report
	Failures Failures
	// server is "" if none holds the lease.
	server string
}

// question and answer carry an apply.SyncRequest to another server, and back.
type question struct {
	Name   string
	Vacuum *apply.Vacuum
	Verify bool
}

type answer struct {
	Lasting  *pgerror.Error
	Passing  string
	Verdicts []Verdict
	Warnings []*pgerror.Error
}

func encode(message any) []byte {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(message); err != nil {
		slog.Error("could not encode a message for another server", "error", err)
	}
	return encoded.Bytes()
}

func decode(encoded []byte, message any) error {
	return gob.NewDecoder(bytes.NewReader(encoded)).Decode(message)
}

func (w *worker) bulletin() []byte {
	h := w.health.Load()
	b := bulletin{Lasting: h.lasting, Retrying: h.retrying, Overdue: h.overdue, Progress: w.status.progress.Report(), Failures: w.status.currentFailures()}
	if h.passing != nil {
		b.Passing = h.passing.Error()
	}
	return encode(b)
}

// bulletinOf is for a subscription that has no worker here.
func (l *Launcher) bulletinOf(id string) (b bulletin) {
	standing := l.member.Status(leaseOf(id))
	_ = decode(standing.Note, &b) // there is none before the first renewal
	if standing.Live {
		b.server = standing.Server
		return b
	}
	b.Lasting, b.Passing, b.Progress.Connected, b.Progress.StagedBytes = nil, "", false, 0
	if !b.Progress.CommittedAt.IsZero() {
		b.Progress.Lag = max(b.Progress.Lag, time.Since(b.Progress.CommittedAt))
	}
	return b
}

func (b bulletin) health() *health {
	h := &health{lasting: b.Lasting, retrying: b.Retrying, overdue: b.Overdue}
	if b.Passing != "" {
		h.passing = errors.New(b.Passing)
	}
	return h
}

// forward is worker.ask for a worker on another server.
func (l *Launcher) forward(ctx context.Context, sub *subscription.Subscription, request apply.SyncRequest, notify pgerror.Notify) error {
	asked, told, unheld := encode(question{sub.Name, request.Vacuum, request.Verification != nil}), time.Now(), 0
	encoded, err := l.member.Ask(ctx, leaseOf(sub.ID), asked, func() error {
		b := l.bulletinOf(sub.ID)
		if unheld++; b.server != "" {
			unheld = 0
		}
		if unheld > patientRounds {
			return l.errUnheld(ctx, sub)
		}
		if time.Since(told) > progressPeriod && request.Vacuum == nil {
			told = time.Now()
			notify(pgerror.Notice, pgerror.New(pgerror.SuccessfulCompletion, "%s", describeProgress(b.Progress)))
		}
		return nil
	})
	var a answer
	if err == nil {
		err = decode(encoded, &a)
	}
	for _, warning := range a.Warnings {
		l.status(sub.ID).addWarning(warning)
	}
	switch {
	case a.Lasting != nil:
		return a.Lasting
	case a.Passing != "":
		return errors.New(a.Passing)
	case request.Verification != nil:
		request.Verification.Tables = a.Verdicts
	}
	return err
}

func (l *Launcher) errUnheld(ctx context.Context, sub *subscription.Subscription) error {
	if home, _ := l.storage.Records.Home(ctx, sub.ID); home != "" {
		return fmt.Errorf("subscription %q waits for server %q, which has its heap tables", sub.Name, home)
	}
	return fmt.Errorf("no server has claimed subscription %q yet", sub.Name)
}

// reply is the other end of forward.
func (l *Launcher) reply(ctx context.Context, lease string, encoded []byte) []byte {
	var q question
	if err := decode(encoded, &q); err != nil {
		return encode(answer{Lasting: pgerror.New(pgerror.ProtocolViolation, "server %q cannot read the request: %v", l.member.Name(), err).WithHint("Run one release on all servers.")})
	}
	w := l.worker(q.Name)
	if w == nil || leaseOf(w.id) != lease {
		return encode(answer{Passing: "the subscription is moving to another server, or being altered"})
	}
	request, a := apply.SyncRequest{Vacuum: q.Vacuum}, answer{}
	if q.Verify {
		request.Verification = &apply.Verification{}
	}
	switch err := w.ask(ctx, request, func(pgerror.Severity, *pgerror.Error) {}); {
	case errors.Is(err, errWorkerStopped):
		return nil
	case err != nil && classify(err) == passing:
		a.Passing = err.Error()
	case err != nil:
		a.Lasting = pgerror.From(err, pgerror.InternalError)
	case q.Verify:
		a.Verdicts = request.Verification.Tables
	case q.Vacuum == nil:
		a.Warnings = w.status.takeWarnings()
	}
	return encode(a)
}
