package replication

import (
	"context"
	"slices"

	"serac/iceberg"
	"serac/replication/internal/requests"
)

// Verify compares a subscription's tables with their source at one position, provided that permit agrees. A table
// that is left out or not following its source does not match, and has -1 rows on both sides.
func (r *Requests) Verify(ctx context.Context, name string, permit func(Settings) error) ([]Verdict, error) {
	sub, err := r.records.Require(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := permit(sub.Settings); err != nil {
		return nil, err
	}
	answer := r.ask(ctx, name, requests.Question{Kind: requests.Verify}, ignoreNotices)
	if answer.Err != nil {
		return nil, answer.Err
	}
	sub, err = r.records.Load(ctx, name)
	if sub == nil {
		return answer.Verdicts, err
	}
	verdicts := answer.Verdicts
	for _, t := range sub.Tables {
		if !slices.ContainsFunc(answer.Verdicts, func(v Verdict) bool { return v.Target == t.Target }) {
			verdicts = append(verdicts, notCompared(t.Target))
		}
	}
	for _, t := range sub.LeftOut {
		verdicts = append(verdicts, notCompared(t.Target))
	}
	return verdicts, nil
}

func notCompared(target iceberg.Name) Verdict {
	return Verdict{Target: target, SourceRows: -1, ReplicaRows: -1}
}
