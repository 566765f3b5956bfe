package replication

import (
	"context"
	"errors"
	"fmt"
	"time"

	"serac/internal/cluster"
	"serac/internal/pgerror"
	"serac/replication/internal/fault"
	"serac/replication/internal/requests"
	"serac/replication/internal/subscription"
	"serac/replication/internal/worker"
)

// remoteQuestion and remoteAnswer carry a request to the server that runs its subscription, and back.
type remoteQuestion struct {
	Subscription string
	Question     requests.Question
}

type remoteAnswer struct {
	// Lasting and Transient are the two kinds of failure.
	Lasting   *pgerror.Error
	Transient string
	Verdicts  []Verdict
	Warnings  []*pgerror.Error
}

// forward asks a worker on another server.
func (r *Requests) forward(
	ctx context.Context, sub *subscription.Subscription, question requests.Question, notify pgerror.Notify,
) requests.Answer {
	notified := time.Now()
	unheldRounds := 0
	eachRound := func() error {
		note := worker.ReadNote(r.member.Status(leaseOf(sub.ID)))
		unheldRounds++
		if note.Server != "" {
			unheldRounds = 0
		}
		if unheldRounds > patientRounds {
			return r.errUnheld(ctx, sub)
		}
		if time.Since(notified) > worker.ProgressPeriod {
			notified = time.Now()
			worker.NotifyOfProgress(notify, question, note.Progress)
		}
		return nil
	}
	encoded, err := r.member.Ask(ctx, leaseOf(sub.ID), cluster.Encode(remoteQuestion{sub.Name, question}), eachRound)
	if err != nil {
		return requests.Answer{Err: err}
	}
	var answer remoteAnswer
	if err := cluster.Decode(encoded, &answer); err != nil {
		return requests.Answer{Err: err}
	}
	for _, warning := range answer.Warnings {
		r.launcher.status(sub.ID).AddWarning(warning)
	}
	switch {
	case answer.Lasting != nil:
		return requests.Answer{Err: answer.Lasting}
	case answer.Transient != "":
		return requests.Answer{Err: errors.New(answer.Transient)}
	default:
		return requests.Answer{Verdicts: answer.Verdicts}
	}
}

func (r *Requests) errUnheld(ctx context.Context, sub *subscription.Subscription) error {
	if home, _ := r.records.Home(ctx, sub.ID); home != "" {
		return fmt.Errorf("subscription %q waits for server %q, which has its heap tables", sub.Name, home)
	}
	return fmt.Errorf("no server has claimed subscription %q yet", sub.Name)
}

// reply is the other end of forward. It returns nil to leave the question to the lease's next holder.
func (r *Requests) reply(ctx context.Context, lease string, encoded []byte) []byte {
	var asked remoteQuestion
	if err := cluster.Decode(encoded, &asked); err != nil {
		report := pgerror.New(pgerror.ProtocolViolation, "server %q cannot read the request: %v", r.member.Name(), err)
		return cluster.Encode(remoteAnswer{Lasting: report.WithHint("Run one release on all servers.")})
	}
	w := r.launcher.worker(asked.Subscription)
	if w == nil || leaseOf(w.ID) != lease {
		return cluster.Encode(remoteAnswer{Transient: "the subscription is moving to another server, or being altered"})
	}
	answer := w.Ask(ctx, asked.Question, ignoreNotices)
	reply := remoteAnswer{Verdicts: answer.Verdicts}
	switch err := answer.Err; {
	case errors.Is(err, worker.ErrStopped):
		return nil
	case err != nil && fault.Classify(err) == fault.Transient:
		reply.Transient = err.Error()
	case err != nil:
		reply.Lasting = pgerror.From(err, pgerror.InternalError)
	case asked.Question.Kind == requests.Sync:
		reply.Warnings = r.launcher.status(w.ID).TakeWarnings()
	}
	return cluster.Encode(reply)
}
