package relations

import (
	"context"

	"serac/iceberg"
	"serac/internal/pgerror"
)

// loggedID returns the id of the table whose change log this is, or "".
func (r *Relation) loggedID() string {
	if r.Iceberg == nil {
		return ""
	}
	return r.Iceberg.Property(iceberg.ChangeLogProperty)
}

// changeLogOf returns nil if the table has none under the usual name.
func (t *Transaction) changeLogOf(ctx context.Context, r *Relation) (*Relation, error) {
	log, err := t.Relation(ctx, r.Name.ChangeLog())
	if log == nil || log.loggedID() != r.ID {
		return nil, err
	}
	return log, nil
}

// dropGrants leaves those that a replica shares with its change log. DROP ROLE clears them away once both are gone.
func (t *Transaction) dropGrants(ctx context.Context, r *Relation) {
	if log, err := t.changeLogOf(ctx, r); log == nil && err == nil && r.loggedID() == "" {
		t.forgetACL(r.Object())
	}
}

func (t *Transaction) renameWithChangeLog(ctx context.Context, r *Relation, to iceberg.Name) error {
	log, err := t.changeLogOf(ctx, r)
	switch {
	case log == nil:
	case t.Has(to.ChangeLog()):
		err = pgerror.New(pgerror.DuplicateTable, "relation %q already exists", to.ChangeLog())
	default:
		err = t.Rename(ctx, log, to.ChangeLog())
	}
	if err != nil {
		return err
	}
	return t.Rename(ctx, r, to)
}
