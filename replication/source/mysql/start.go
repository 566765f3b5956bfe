package mysql

import (
	"context"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// Start implements source.Source. It makes nothing on the server, and so has nothing to announce.
func (s *Server) Start(
	ctx context.Context, _ pgerror.Notify, _ func(source.Checkpoint) error,
) (checkpoint source.Checkpoint, listing source.Listing, err error) {
	if checkpoint, err = s.Attach(ctx, source.Checkpoint{}, false); err == nil {
		listing, err = s.Describe(ctx, false)
	}
	return checkpoint, listing, err
}
