package replication

import (
	"context"
	"log/slog"

	"serac/iceberg"
	"serac/replication/apply"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
)

type (
	// Parent has a query of one name read several replicas.
	Parent = target.Parent
	// ParentSet is all that a subscription has.
	ParentSet = target.ParentSet
)

// planParents lets queries read partitioned tables and inheritance parents as on the source. It returns those that it cannot.
func (w *worker) planParents(ctx context.Context, session *apply.Session, found []source.Parent) (leftOut []LeftOut, _ error) {
	// Tables may have joined, left or been renamed since the session loaded them.
	sub, err := w.load(ctx)
	if err != nil {
		return nil, err
	}
	set, sources, err := w.parentsOf(ctx, sub, found)
	if err != nil {
		return nil, err
	}
	if len(set.Parents) > 0 {
		commitAtReview(session)
	}
	refusals, err := w.storage.Host.SetParents(ctx, sub.Writer(), set)
	if err != nil {
		return nil, err
	}
	for i, refusal := range refusals {
		if refusal == nil {
			continue
		}
		reason, err := retryLater(session, warehouseError(ctx, refusal))
		if err != nil {
			return nil, err
		}
		leftOut = append(leftOut, newLeftOut(sub.Options, sources[i], reason))
	}
	session.ReachedReview = func(ctx context.Context) error {
		set.Reached = true
		_, err := w.storage.Host.SetParents(ctx, sub.Writer(), set)
		return err
	}
	return leftOut, nil
}

// createParents lets queries find the parents as soon as the replicas. If that fails, the worker tries again and reports it.
func (l *Launcher) createParents(ctx context.Context, sub *subscription.Subscription, found []source.Parent) {
	set, _, err := l.parentsOf(ctx, sub, found)
	if err == nil {
		set.Reached = true
		_, err = l.storage.Host.SetParents(ctx, sub.Writer(), set)
	}
	if err != nil {
		slog.Warn("could not make the parents of a subscription's tables yet", "subscription", sub.Name, "error", err)
	}
}

// parentsOf also returns the source's table for each parent.
func (l *Launcher) parentsOf(
	ctx context.Context, sub *subscription.Subscription, found []source.Parent,
) (set ParentSet, sources []source.Table, err error) {
	set.Subscription = sub.ID
	replicaOf := map[source.Child]iceberg.Name{}
	for _, t := range sub.Tables {
		set.Replicas = append(set.Replicas, t.Target)
		replicaOf[source.Child{Schema: t.Source.Schema, Name: t.Source.Name}] = t.Target
	}
	for _, from := range found {
		_, isFed := replicaOf[source.Child{Schema: from.Table.Schema, Name: from.Table.Name}]
		// A table that is left out has no place for its children.
		if !isFed && !from.Partitioned {
			continue
		}
		parent := newParent(sub.Options, from, replicaOf)
		if from.Partitioned && sub.Options.AutoRefresh {
			if parent.Supersedes, err = l.isReplaceable(ctx, sub, parent.Name); err != nil {
				return set, nil, err
			}
		}
		set.Parents = append(set.Parents, parent)
		sources = append(sources, from.Table)
	}
	return set, sources, nil
}

func newParent(options Options, from source.Parent, replicaOf map[source.Child]iceberg.Name) Parent {
	parent := Parent{Name: targetOf(options, from.Table), SourceID: from.Table.ID, Partitioned: from.Partitioned, Columns: from.Table.Columns}
	for _, child := range from.Children {
		if replica, isFed := replicaOf[child]; isFed {
			parent.Children = append(parent.Children, replica)
		} else {
			parent.Lacks = append(parent.Lacks, child.Schema+"."+child.Name)
		}
	}
	return parent
}
