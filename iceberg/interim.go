package iceberg

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"serac/internal/row"
)

// This file has the new API on top of the old, until the code has moved to its packages.

type (
	RowAddress = Place
	RowTracker = Follower
)

const Unchanged = Vouched

func NewTable(w *Warehouse, name Name, columns []row.Column) (*Table, error) {
	return w.NewTable(name, columns)
}

func NewTableWith(w *Warehouse, name Name, columns []row.Column, layout Layout) (*Table, error) {
	return w.NewTableWith(name, columns, layout)
}

func Purge(ctx context.Context, tables []*Table) {
	for _, t := range tables {
		t.warehouse.Purge(ctx, []*Table{t})
	}
}

func Abandon(ctx context.Context, versions []*Table) {
	for _, t := range versions {
		t.warehouse.Abandon(ctx, []*Table{t})
	}
}

func (t *Table) Reader() *Table                                         { return t }
func (t *Table) Snapshots() *Table                                      { return t }
func (t *Table) NewTrackedWriter(r *RowTracker) *Writer                 { return t.NewFollowedWriter(r) }
func (f File) IsSmall() bool                                            { return f.IsSlight() }
func (c *Catalog) State(ctx context.Context) (*View, error)             { return c.View(ctx) }
func (v *View) IsCurrent(t *Table) bool                                 { return v.Holds(t) }
func (v *View) TableOf(err error) (Name, bool)                          { return v.Concerned(err) }
func (c *Catalog) AcceptCompaction(ctx context.Context, t *Table) error { return c.Vouch(ctx, t) }

type Maintainer struct{ c *Catalog }

func (m *Maintainer) Due(t *Table) Chores { return m.c.Due(t) }
func (m *Maintainer) Run(ctx context.Context, t *Table, tasks Chores, oldestQuery time.Time) (*Compaction, error) {
	return m.c.Tend(ctx, t, tasks, oldestQuery)
}
func (m *Maintainer) Expire(ctx context.Context, t *Table) (*Table, error) { return m.c.Expire(ctx, t) }

type PendingCommit struct {
	p     *Prepared
	close func()
}

func (c *Catalog) PrepareCommit(ctx context.Context, changes []Change) (*PendingCommit, error) {
	p, err := c.Prepare(ctx, changes)
	if err != nil {
		return nil, err
	}
	unlock, err := c.held.Lock(ctx, p.names...)
	if err != nil {
		return nil, err
	}
	return &PendingCommit{p, sync.OnceFunc(func() {
		for _, next := range p.next {
			c.unmark(next)
		}
		unlock()
	})}, nil
}

func (c *PendingCommit) Record(tx *sql.Tx) error {
	for i, change := range c.p.changes {
		if err := changeOne(tx, change.Table, swapVersion, c.p.next[i].metadataLocation); err != nil {
			return err
		}
		if c.p.catalog.external == nil {
			continue
		}
		if err := changeOne(tx, change.Table, `INSERT INTO serac_unpublished VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`); err != nil {
			return err
		}
	}
	return nil
}

func (c *PendingCommit) Publish(ctx context.Context) ([]*Table, error) {
	c.p.catalog.remember(c.p.next...)
	c.Close()
	return c.p.Finish(ctx)
}

func (c *PendingCommit) Close() { c.close() }

type PendingRevision struct {
	r     *revision
	close func()
}

func (c *Catalog) PrepareRevision(ctx context.Context, given Revision) (*PendingRevision, error) {
	if c.external == nil {
		return &PendingRevision{&revision{Revision: given, catalog: c}, func() {}}, nil
	}
	r := c.newRevision(given)
	if len(r.names) > 0 {
		if err := c.shakeHands(ctx); err != nil {
			return nil, err
		}
	}
	unlock, err := c.held.Lock(ctx, r.names...)
	if err != nil {
		return nil, err
	}
	p := &PendingRevision{r, sync.OnceFunc(unlock)}
	if err := r.check(ctx); err != nil {
		p.Close()
		return nil, c.blame(ctx, err)
	}
	err = r.send(ctx)
	if failure, ok := errors.AsType[unchanged](err); ok {
		p.Close()
		return nil, failure.error
	}
	if err != nil {
		return nil, p.Abort(ctx, err)
	}
	return p, nil
}

func (p *PendingRevision) Record(tx *sql.Tx) error {
	if p.r.catalog.external != nil {
		return p.r.record(tx)
	}
	return p.r.recordHere(tx)
}

func (p *PendingRevision) Finish(ctx context.Context) {
	defer p.Close()
	if p.r.catalog.external != nil {
		p.r.catalog.remember(p.r.Added...)
	} else {
		p.r.catalog.finishHere(ctx, p.r.Revision)
	}
}

func (p *PendingRevision) Abort(ctx context.Context, cause error) error {
	if p.r.catalog.external == nil {
		return cause
	}
	err := p.r.recover(ctx, cause)
	p.Close()
	return p.r.catalog.blame(ctx, err)
}

func (p *PendingRevision) Close() { p.close() }
