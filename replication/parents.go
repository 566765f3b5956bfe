package replication

import (
	"context"

	"serac/iceberg"
	"serac/replication/apply"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// Parent has a query of one name read several replicas.
type Parent = target.Parent

// planParents lets queries read partitioned tables and inheritance parents as on the source. It returns those that it cannot.
func (w *worker) planParents(ctx context.Context, session *apply.Session, found []source.Parent) (leftOut []LeftOut, _ error) {
	// Tables may have joined, left or been renamed since the session loaded them.
	sub, err := w.load(ctx)
	if err != nil {
		return nil, err
	}
	var replicas []iceberg.Name
	replicaOf := map[source.Child]iceberg.Name{}
	for _, t := range sub.Tables {
		replicas = append(replicas, t.Target)
		replicaOf[source.Child{Schema: t.Source.Schema, Name: t.Source.Name}] = t.Target
	}
	var parents []Parent
	var sources []source.Table
	for _, from := range found {
		// A table that is left out has no place for its children.
		if _, isFed := replicaOf[source.Child{Schema: from.Table.Schema, Name: from.Table.Name}]; isFed || from.Partitioned {
			parents = append(parents, newParent(sub.Options, from, replicaOf))
			sources = append(sources, from.Table)
		}
	}
	if len(parents) > 0 {
		commitAtReview(session)
	}
	refusals, err := w.storage.Host.SetParents(ctx, sub.Writer(), sub.ID, replicas, parents)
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
	return leftOut, nil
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
