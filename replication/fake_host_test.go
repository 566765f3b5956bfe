package replication

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"serac/iceberg"
	"serac/iceberg/catalog"
	"serac/iceberg/warehouse"
	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/destination/heap"
	icebergdest "serac/replication/destination/iceberg"
)

var errCommit = errors.New("the catalog did not answer")

// fakeHost has only Iceberg tables, and lets every role do all.
type fakeHost struct {
	catalog *catalog.Catalog
	// failCommit fails the next commit, and loseReply lets the next seem to fail.
	failCommit, loseReply atomic.Bool
}

func (h *fakeHost) Targets(ctx context.Context, _ Writer, names []iceberg.Name) ([]*Target, error) {
	view, err := h.catalog.State(ctx)
	if err != nil {
		return nil, err
	}
	targets := make([]*Target, len(names))
	for i, name := range names {
		if !view.Has(name) {
			continue
		}
		table, err := view.Table(ctx, name)
		if err != nil {
			return nil, err
		}
		targets[i] = &Target{
			ID:           table.ID(),
			Name:         name,
			Version:      icebergdest.Version{Table: table},
			Columns:      table.Columns,
			LastWrite:    table.Snapshots().LastWrite(),
			IsWritersOwn: true,
			Authorize:    func(context.Context, Writes) error { return nil },
		}
	}
	return targets, nil
}

func (*fakeHost) Heaps() heap.Store { return nil }

// faulty lets the commits of a destination fail as its host says.
type faulty struct {
	*icebergdest.Destination
	host *fakeHost
}

func (f faulty) Prepare(ctx context.Context, changes []destination.Change) (destination.Commit, error) {
	if f.host.failCommit.Swap(false) {
		return nil, errCommit
	}
	commit, err := f.Destination.Prepare(ctx, changes)
	if err == nil && f.host.loseReply.Swap(false) {
		return lostReply{commit}, nil
	}
	return commit, err
}

type lostReply struct{ destination.Commit }

func (l lostReply) End(bool) { l.Commit.End(false) }

func (lostReply) Publish(context.Context) error { return errCommit }

func (*fakeHost) IsSuperuser(context.Context, string) (bool, error) { return true, nil }

func (*fakeHost) Conversion(_, _ row.Column) (Conversion, error) { return nil, nil }

func (*fakeHost) Own(*sql.Tx, string, []string, []*iceberg.Table) error { return nil }

func (*fakeHost) Rename(context.Context, Writer, iceberg.Name, iceberg.Name, func(*sql.Tx) error) error {
	return errors.ErrUnsupported
}

func (*fakeHost) SetParents(context.Context, Writer, ParentSet) ([]error, error) {
	return nil, nil
}

func (*fakeHost) DropParents(context.Context, Writer, []iceberg.Name) error { return nil }

func (*fakeHost) OldestQuery() time.Time { return time.Now() }

func (*fakeHost) Hold(context.Context) (func(), error) { return func() {}, nil }

func (*fakeHost) Scratch() *warehouse.Warehouse { return nil }
