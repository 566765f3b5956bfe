package source

import "context"

// Upgradable is a Source whose slots may be carried to a new server, which has another origin.
type Upgradable interface {
	// SlotOrigin returns the origin to give to Drop. That is the new server's only if its slot is sure to be the
	// one that had the checkpoint and the tables, and nobody has used it since.
	SlotOrigin(ctx context.Context, from Checkpoint, tables []Table) (string, error)
	// HasSlot reports whether the server has a slot of the name, whoever made it.
	HasSlot(ctx context.Context) (bool, error)
}
