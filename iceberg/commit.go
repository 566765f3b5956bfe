package iceberg

import (
	"context"
	"database/sql"
	"fmt"

	"serac/internal/catalogdb"
)

// Commit moves all changed tables in one transaction with whatever also does, and returns their new
// versions. After an error the outcome may be unknown, so the changes' files must stay.
func (c *Catalog) Commit(ctx context.Context, changes []Change, also func(*sql.Tx) error) ([]*Table, error) {
	prepared, err := c.Prepare(ctx, changes)
	if err == nil {
		err = prepared.Commit(ctx, also)
	}
	if err != nil {
		return nil, err
	}
	return prepared.Finish(ctx)
}

// Prepared is Commit in three steps, of which only the second changes what Serac's readers see and only the others
// wait for the warehouse or an external catalog.
type Prepared struct {
	catalog *Catalog
	changes []Change
	next    []*Table
	names   []Name
	// published are the versions that an external catalog had last.
	published map[Name]*Table
}

// Prepare writes the versions that the changes make.
func (c *Catalog) Prepare(ctx context.Context, changes []Change) (*Prepared, error) {
	next, err := storeAll(ctx, len(changes), func(ctx context.Context, i int) (*Table, error) { return changes[i].Stage(ctx) })
	p := &Prepared{catalog: c, changes: changes, next: next, published: map[Name]*Table{}}
	for _, change := range changes {
		p.names = append(p.names, change.Table.Name)
	}
	if err != nil {
		return nil, err
	}
	// This comes last, so that another engine's commit has little time to slip in unnoticed.
	return p, c.ifExternalRepeatable(ctx, p.names, func() error {
		if err := c.follow(ctx, p.names, nil); err != nil {
			return err
		}
		view, err := c.View(ctx)
		for i := 0; i < len(changes) && err == nil; i++ {
			p.published[p.names[i]] = view.Loaded(p.names[i])
		}
		return err
	})
}

// Commit moves the pointers, in one transaction with whatever also does.
func (p *Prepared) Commit(ctx context.Context, also func(*sql.Tx) error) (err error) {
	c := p.catalog
	err = c.held.During(ctx, p.names, func() error {
		return catalogdb.Transact(ctx, c.db, func(tx *sql.Tx) (err error) {
			for i := 0; i < len(p.changes) && err == nil; i++ {
				if err = changeOne(tx, p.changes[i].Table, swapVersion, p.next[i].metadataLocation); err == nil && c.external != nil {
					err = changeOne(tx, p.changes[i].Table, `INSERT INTO serac_unpublished VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`)
				}
			}
			if err != nil {
				return err
			}
			return also(tx)
		})
	})
	for _, next := range p.next {
		c.unmark(next)
	}
	if err == nil {
		c.remember(p.next...)
	}
	return err
}

// Finish publishes the commit in an external catalog, deletes the metadata files that it has unlisted, and returns the
// new versions. After an error the commit stands, and Follow completes it.
func (p *Prepared) Finish(ctx context.Context) ([]*Table, error) {
	var unlisted []string
	for i, change := range p.changes {
		unlisted = append(unlisted, change.Table.metadataUnlistedBy(p.next[i])...)
	}
	if err := p.catalog.ifExternalRepeatable(ctx, p.names, func() error { return p.publish(ctx) }); err != nil {
		return nil, err
	}
	p.catalog.Warehouse.discard(ctx, unlisted)
	return p.next, nil
}

func (p *Prepared) publish(ctx context.Context) error {
	if err := p.catalog.follow(ctx, p.names, p.published); err != nil {
		return err
	}
	view, err := p.catalog.View(ctx)
	for i := 0; i < len(p.names) && err == nil; i++ {
		sent := p.next[i]
		if !view.Has(sent.Name) {
			return fmt.Errorf("table %q: %w", sent.Name, ErrConflict)
		}
		p.next[i], err = view.Table(ctx, sent.Name)
		if err == nil && (p.next[i].SnapshotID() != sent.SnapshotID() || !p.next[i].metadata.CurrentSchema().Equals(sent.metadata.CurrentSchema())) {
			err = fmt.Errorf("table %q: %w", sent.Name, ErrConflict)
		}
	}
	return err
}
