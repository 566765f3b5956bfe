package claim

import (
	"context"
	"log/slog"

	"serac/iceberg"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// CreateParents lets queries find the parents as soon as the replicas.
// If that fails, the worker tries again and reports it.
func (r *Registry) CreateParents(ctx context.Context, sub *subscription.Subscription, found []source.Parent) {
	set, _, err := r.ParentsOf(ctx, sub, found)
	if err == nil {
		set.Reached = true
		_, err = r.storage.Host.SetParents(ctx, sub.Writer(), set)
	}
	if err != nil {
		slog.Warn("could not make the parents of a subscription's tables yet", "subscription", sub.Name, "error", err)
	}
}

// ParentsOf turns the parents that a source has listed into Serac's. It also returns the source's table for each.
func (r *Registry) ParentsOf(
	ctx context.Context, sub *subscription.Subscription, found []source.Parent,
) (set target.ParentSet, sources []source.Table, err error) {
	set.Subscription = sub.ID
	replicaOf := map[source.Child]iceberg.Name{}
	for _, t := range sub.Tables {
		set.Replicas = append(set.Replicas, t.Target)
		replicaOf[source.Child{Schema: t.Source.Schema, Name: t.Source.Name}] = t.Target
	}
	for _, from := range found {
		_, isFed := replicaOf[source.Child{Schema: from.Table.Schema, Name: from.Table.Name}]
		// A table that is left out cannot be read, so neither can its children through it.
		if !isFed && !from.Partitioned {
			continue
		}
		parent := newParent(sub.Options, from, replicaOf)
		if from.Partitioned && sub.Options.AutoRefresh {
			if parent.Supersedes, err = r.IsReplaceable(ctx, sub, parent.Name); err != nil {
				return set, nil, err
			}
		}
		set.Parents = append(set.Parents, parent)
		sources = append(sources, from.Table)
	}
	return set, sources, nil
}

func newParent(
	options subscription.Options, from source.Parent, replicaOf map[source.Child]iceberg.Name,
) target.Parent {
	parent := target.Parent{
		Name:        options.TargetOf(from.Table),
		SourceID:    from.Table.ID,
		Partitioned: from.Partitioned,
		Columns:     from.Table.Columns,
	}
	for _, child := range from.Children {
		if replica, isFed := replicaOf[child]; isFed {
			parent.Children = append(parent.Children, replica)
		} else {
			parent.Lacks = append(parent.Lacks, child.Schema+"."+child.Name)
		}
	}
	return parent
}
