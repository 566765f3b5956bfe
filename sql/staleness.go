package sql

import (
	"context"
	"maps"
	"slices"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql/internal/relations"
)

// warnOfStaleTables tells the client of the replicas in a statement that are not following their source.
func (s *Session) warnOfStaleTables(ctx context.Context, scope *relations.Scope) error {
	opened := scope.Opened()
	for _, name := range slices.SortedFunc(maps.Keys(opened), iceberg.Name.Compare) {
		warning, err := s.staleness(ctx, scope, opened[name])
		if err != nil {
			return err
		}
		if live := s.transaction.live; warning == nil && live != nil && opened[name].View == nil {
			warning = live.Warning(name)
		}
		if warning != nil {
			s.notify(pgerror.Warning, warning)
		}
	}
	return nil
}

// staleness returns nil unless the relation is a replica that is not following its source.
func (s *Session) staleness(ctx context.Context, scope *relations.Scope, r *relations.Relation) (*pgerror.Error, error) {
	if r.View != nil {
		return nil, nil
	}
	seesErrorsOf := func(owner string) bool { return scope.Access().SeesErrorsOf(scope.Role, owner) }
	return s.database.config.Launcher.Staleness(ctx, r.Name, r.Iceberg, seesErrorsOf)
}
