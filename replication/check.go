package replication

import (
	"context"

	"serac/replication/source"
)

// Finding is something about a source that its owner should know.
type Finding = source.Finding

// Check reports all that stands in the way of a role's subscribing to a publication. It changes nothing.
func (l *Launcher) Check(ctx context.Context, role, connection, publication string) ([]Finding, error) {
	from, err := l.openSource(ctx, Settings{
		Name: "serac", Owner: role, Connection: connection, Publications: []string{publication}, Options: Options{PasswordRequired: true},
	})
	if err != nil {
		return nil, err
	}
	listing, err := from.Describe(ctx, true)
	if err != nil {
		return nil, sourceError(ctx, err)
	}
	return listing.Findings, nil
}
