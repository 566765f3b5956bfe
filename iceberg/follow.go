package iceberg

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/apache/iceberg-go/table"

	"serac/iceberg/internal/external"
	"serac/internal/catalogdb"
)

// With an external catalog, a batch first commits in catalog.db, where its tables are listed as unpublished, and
// is then published. So queries on Serac see whole batches, and whatever a failure has left out is published later.

// followAttempts bounds the rounds that are lost to other engines' commits.
const followAttempts = 4

// Follow levels some tables with the external catalog, if there is one: it publishes what that lacks, and takes
// on what other engines have committed there.
func (c *Catalog) Follow(ctx context.Context, names ...Name) error {
	return c.ifExternalRepeatable(ctx, names, func() error { return c.follow(ctx, names, nil) })
}

// follow needs the names held. It spares itself the question for a table that is unpublished on top of an assumed version.
func (c *Catalog) follow(ctx context.Context, names []Name, assumed map[Name]*Table) (err error) {
	for range followAttempts {
		if err = c.followOnce(ctx, names, assumed); !errors.Is(err, external.ErrConflict) {
			break
		}
		assumed = nil
	}
	return err
}

// step is what one table needs.
type step struct {
	// now is the external catalog's version, or nil if it has none. next is nil unless that has to move.
	now, next *Table
	level     bool
	// forsaken is the folder of a table that has left the external catalog before its batch got there, and
	// returned that of one that has come back since.
	forsaken, returned string
}

// forsakenSetting and a table's folder name the setting that remembers the lost batch.
const forsakenSetting = "lacks a batch: "

func (c *Catalog) followOnce(ctx context.Context, names []Name, assumed map[Name]*Table) error {
	view, err := c.View(ctx)
	if err != nil {
		return err
	}
	bases, err := c.unpublished(ctx)
	if err != nil {
		return err
	}
	steps := make([]step, len(names))
	err = inParallel(ctx, len(names), func(ctx context.Context, i int) (err error) {
		steps[i], err = c.planStep(ctx, view, names[i], bases[names[i]], assumed[names[i]])
		if _, isNamed := errors.AsType[*TableError](err); isNamed {
			return err
		}
		return failureOf(names[i], err, c.probeLoad)
	})
	if err == nil {
		err = c.takeSteps(ctx, steps)
	}
	if err != nil || !slices.ContainsFunc(steps, func(s step) bool { return !s.level }) {
		return err
	}
	return catalogdb.Transact(context.WithoutCancel(ctx), c.db, func(tx *sql.Tx) (err error) {
		for i := 0; i < len(steps) && err == nil; i++ {
			if !steps[i].level {
				err = errors.Join(c.record(tx, names[i], steps[i].now), steps[i].noteLoss(tx))
			}
		}
		return err
	})
}

func (s step) noteLoss(tx *sql.Tx) (err error) {
	if s.forsaken != "" {
		_, err = tx.Exec(`INSERT INTO serac_settings VALUES ($1, 'true') ON CONFLICT DO NOTHING`, forsakenSetting+s.forsaken)
	}
	if s.returned != "" && err == nil {
		_, err = tx.Exec(`DELETE FROM serac_settings WHERE name = $1`, forsakenSetting+s.returned)
	}
	return err
}

// Unpublished lists those of the chosen tables whose last batch the external catalog may lack. It leaves out what cannot be loaded.
func (c *Catalog) Unpublished(ctx context.Context, chosen func(*Table) bool) (names []Name, err error) {
	bases, err := c.unpublished(ctx)
	if err != nil {
		return nil, err
	}
	view, err := c.View(ctx)
	if err != nil {
		return nil, err
	}
	for name := range bases {
		switch t, err := view.Table(ctx, name); {
		case err == nil && chosen(t):
			names = append(names, name)
		case err != nil && !IsLost(err):
			return nil, err
		}
	}
	return names, nil
}

// unpublished returns the locations that the external catalog had when those tables last committed here.
func (c *Catalog) unpublished(ctx context.Context) (map[Name]string, error) {
	bases := map[Name]string{}
	return bases, catalogdb.Each(ctx, c.db, func(rows *sql.Rows) error {
		var name Name
		var location string
		err := rows.Scan(&name.Namespace, &name.Table, &location)
		bases[name] = location
		return err
	}, `SELECT table_namespace, table_name, base_location FROM serac_unpublished`)
}

func (c *Catalog) planStep(ctx context.Context, view *View, name Name, base string, assumed *Table) (s step, err error) {
	if s.now = assumed; assumed == nil || assumed.metadataLocation != base {
		load := c.external.Load
		if !view.Has(name) {
			load = c.external.Lookup
		}
		entry, err := load(ctx, external.Name(name))
		if err != nil || base == "" && entry.Location == view.locations[name] {
			return step{level: true}, err
		}
		if s.now, err = c.versionOf(ctx, name, entry, nil); err != nil {
			return s, err
		}
	}
	if base == "" {
		return c.planArrival(ctx, s)
	}
	if s.now == nil {
		return step{forsaken: tableFolder(base)}, nil
	}
	switch s.next, err = view.Table(ctx, name); {
	case err != nil:
	case s.now.ID() != s.next.ID():
		return c.planArrival(ctx, step{now: s.now, forsaken: tableFolder(base)})
	case s.now.Property(vouchedProperty) == s.next.Property(vouchedProperty):
		s.next = nil // it has been published after all
	case s.now.metadataLocation != base:
		s.next, err = c.overtake(ctx, base, s.next, s.now)
	}
	return s, err
}

// planArrival has a table that comes back without its last batch show that in its lineage, since its subscription
// has moved on. It may have been renamed for a while, or hidden by the catalog's grants.
func (c *Catalog) planArrival(ctx context.Context, s step) (step, error) {
	if s.now == nil {
		return s, nil
	}
	folder := tableFolder(s.now.metadataLocation)
	if forsaken, err := catalogdb.Setting(ctx, c.db, forsakenSetting+folder); err != nil || forsaken == "" {
		return s, err
	}
	const noSuchSnapshot = -1
	metadata, err := table.UpdateTableMetadata(s.now.metadata, []table.Update{vouchFor(noSuchSnapshot)}, s.now.metadataLocation)
	if s.returned = folder; err == nil {
		s.next, err = s.now.storeVersion(ctx, metadata)
	}
	return s, err
}

// overtake puts a batch on top of another engine's commit, which came after the batch had committed here.
//
// The batch's deletes name the files from before, so a compaction is rolled back. If those files may be gone, or the
// rows have changed, the table is left to vouch for a snapshot that it lacks. Its lineage then shows that.
func (c *Catalog) overtake(ctx context.Context, baseLocation string, batch, now *Table) (*Table, error) {
	base, err := c.Warehouse.loadTable(ctx, batch.Name, baseLocation)
	if err != nil && !IsLost(err) {
		return nil, err
	}
	updates := []table.Update{vouchFor(batch.SnapshotID())}
	if err == nil && now.holdsRowsOf(base) {
		updates = external.UpdatesOnTop(base.metadata, batch.metadata, now.metadata)
	} else {
		slog.Warn("another engine changed a table while a batch was being published", "table", batch.Name.String())
	}
	metadata, err := table.UpdateTableMetadata(now.metadata, updates, now.metadataLocation)
	if err != nil {
		return nil, err
	}
	return now.storeVersion(ctx, metadata)
}

// holdsRowsOf reports whether a version has at most compacted an earlier one, and still keeps its snapshot.
func (t *Table) holdsRowsOf(earlier *Table) bool {
	now, then := t.metadata, earlier.metadata
	sameShape := now.Version() == then.Version() && now.CurrentSchema().ID == then.CurrentSchema().ID && len(now.Schemas()) == len(then.Schemas()) &&
		len(now.PartitionSpecs()) == len(then.PartitionSpecs()) && len(now.SortOrders()) == len(then.SortOrders())
	return sameShape && (t.SnapshotID() == earlier.SnapshotID() || t.Lineage() == Compacted && now.SnapshotByID(earlier.SnapshotID()) != nil)
}

// takeSteps commits the moves among them, and brings their versions up to date.
func (c *Catalog) takeSteps(ctx context.Context, steps []step) error {
	var moves []external.Move
	for _, s := range steps {
		if s.next != nil {
			moves = append(moves, external.Move{Name: external.Name(s.now.Name), From: s.now.external(), To: s.next.external()})
		}
	}
	entries, err := c.external.Commit(ctx, moves)
	if failure, ok := errors.AsType[*external.MoveError](err); ok {
		return failureOf(Name(failure.Name), failure.Err, c.probeCommit)
	}
	for i := 0; i < len(steps) && err == nil; i++ {
		if s := &steps[i]; s.next != nil {
			s.now, err = c.versionOf(ctx, s.now.Name, entries[0], s.next)
			entries = entries[1:]
		}
	}
	return err
}

func (t *Table) external() external.Version {
	return external.Version{Location: t.metadataLocation, Metadata: t.metadata}
}

// versionOf returns nil for an empty entry. Sent is the version that the catalog has made this one from, or nil.
func (c *Catalog) versionOf(ctx context.Context, name Name, entry external.Entry, sent *Table) (*Table, error) {
	switch {
	case entry.Location == "":
		return nil, nil
	case sent != nil && sent.metadataLocation == entry.Location:
		return sent, nil
	case entry.Metadata == nil:
		return c.Warehouse.loadTable(ctx, name, entry.Location)
	}
	metadata, err := parseMetadata(entry.Metadata)
	if err != nil {
		return nil, &TableError{name, fmt.Errorf("read the catalog's metadata: %w", err)}
	}
	version, err := c.Warehouse.newVersion(name, metadata, entry.Location)
	if err == nil && sent != nil {
		c.spend(sent, version)
		sent.mu.Lock()
		defer sent.mu.Unlock()
		if sent.SnapshotID() == version.SnapshotID() && sent.loaded {
			version.manifests, version.loaded = sent.manifests, true
		}
	}
	return version, err
}

// record points a name at a version that the external catalog has, or frees it if that is nil.
func (c *Catalog) record(tx *sql.Tx, name Name, version *Table) error {
	if err := removeName(tx, name); err != nil || version == nil {
		c.forget(name)
		return err
	}
	c.remember(version)
	return insertTables(tx, []*Table{version})
}

func removeName(tx *sql.Tx, name Name) error {
	_, err := tx.Exec(`DELETE FROM iceberg_tables`+whereName, name.Namespace, name.Table)
	if err == nil {
		_, err = tx.Exec(`DELETE FROM serac_unpublished WHERE table_namespace = $1 AND table_name = $2`, name.Namespace, name.Table)
	}
	return err
}
