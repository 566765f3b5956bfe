package sql

import (
	"context"
	"maps"
	"slices"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/relations"
)

// warnOfStaleTables tells the client of the replicas in a statement that are not following their source.
func (s *Session) warnOfStaleTables(ctx context.Context, scope *relations.Scope) error {
	for _, warning := range scope.Warnings() {
		s.notify(pgerror.Warning, warning)
	}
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
	// A side table is as fresh as its replica.
	if r.View != nil || relations.IsSystemSchema(r.Name.Namespace) {
		return nil, nil
	}
	seesErrorsOf := func(owner string) bool { return scope.Access().SeesErrorsOf(scope.Role, owner) }
	read := replication.Reading{Name: r.Name, Version: r.Iceberg, LastWrite: lastWrite(r)}
	return s.database.config.Launcher.Staleness(ctx, read, seesErrorsOf)
}

// lastWrite returns the properties of the last change to a table's rows.
func lastWrite(r *relations.Relation) map[string]string {
	if r.Iceberg != nil {
		return r.Iceberg.LastWrite()
	}
	return r.LastWrite
}
