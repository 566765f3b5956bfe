package sql

import (
	"context"
	"errors"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/access"
	"serac/sql/internal/relations"
)

func (h host) SetParents(ctx context.Context, writer replication.Writer, set replication.ParentSet) ([]error, error) {
	owner := access.ParseID(writer.Role)
	refusals := make([]error, len(set.Parents))
	var current []iceberg.Name
	for i, parent := range set.Parents {
		current = append(current, parent.Name)
		err := h.checkParentName(ctx, writer, parent)
		if err == nil {
			err = h.relations.SetParent(ctx, owner, relations.ParentChange{
				Name:         parent.Name,
				Partitioned:  parent.Partitioned,
				Columns:      parent.Columns,
				Children:     parent.Children,
				Lacks:        parent.Lacks,
				Subscription: set.Subscription,
				SourceID:     parent.SourceID,
				Supersedes:   parent.Supersedes,
				Reached:      set.Reached,
			})
		}
		if _, isRefusal := errors.AsType[*pgerror.Error](err); err != nil && !isRefusal {
			return nil, err
		}
		refusals[i] = err
	}
	return refusals, h.relations.RetireParents(ctx, set.Subscription, set.Replicas, current, set.Reached)
}

// checkParentName holds a new parent to the rules for a new replica.
func (h host) checkParentName(ctx context.Context, writer replication.Writer, parent replication.Parent) error {
	return h.inScope(ctx, writer, func(scope *relations.Scope) error {
		if scope.Has(parent.Name) {
			return nil
		}
		_, err := h.target(ctx, scope, writer, parent.Name)
		return err
	})
}

func (h host) DropParents(ctx context.Context, writer replication.Writer, names []iceberg.Name) error {
	return h.relations.DropParents(ctx, access.ParseID(writer.Role), writer.Subscription, names)
}
