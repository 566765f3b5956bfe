package catalog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"serac/iceberg"
	"serac/iceberg/catalog/internal/external"
	"serac/iceberg/internal/metafile"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
)

// With an external catalog, a commit is first recorded in the local one, where its tables are listed as unpublished.
// So queries on Serac see whole commits, and whatever a failure has left unpublished goes out later.
//
// Following a table plans a step from what the two catalogs have, commits the step to the external catalog if that
// is behind, and then copies the external catalog's pointer to the local one.

const (
	// followAttempts bounds the rounds that are lost to other engines' commits.
	followAttempts = 4
	// lostCommitSetting and a table's folder name a setting. It says that the table has left the external catalog
	// before its last commit got there.
	lostCommitSetting = "lacks a batch: "
)

// step is what one table needs.
type step struct {
	// inSync is set if both catalogs have the same version, and nothing is to do.
	inSync bool
	// now is the external catalog's version, or nil if it has none. next is the version to commit there, or nil.
	now, next *iceberg.Table
	// leftFolder is the folder of a table for which lostCommitSetting is to be set, and returnedFolder that of one
	// which has come back since.
	leftFolder, returnedFolder string
}

// follow makes some tables equal in both catalogs, and tries again after a conflict. The names must be locked. assumed
// may have the versions that the external catalog is thought to have, which saves asking it. A wrong one shows as a
// conflict.
func (f *follower) follow(
	ctx context.Context, names []iceberg.Name, assumed map[iceberg.Name]*iceberg.Table,
) (err error) {
	for range followAttempts {
		err = f.followOnce(ctx, names, assumed)
		if !errors.Is(err, external.ErrConflict) {
			break
		}
		assumed = nil
	}
	return err
}

func (f *follower) followOnce(
	ctx context.Context, names []iceberg.Name, assumed map[iceberg.Name]*iceberg.Table,
) error {
	state, err := f.local.state(ctx)
	if err != nil {
		return err
	}
	bases, err := f.local.unpublished(ctx)
	if err != nil {
		return err
	}
	steps := make([]step, len(names))
	err = warehouse.InParallel(ctx, len(names), func(ctx context.Context, i int) (err error) {
		name := names[i]
		steps[i], err = f.planStep(ctx, state, name, bases[name], assumed[name])
		if _, isNamed := errors.AsType[*iceberg.TableError](err); isNamed {
			return err
		}
		return failureOf(name, err, f.probeLoad)
	})
	if err != nil {
		return err
	}
	if err := f.takeSteps(ctx, steps); err != nil {
		return err
	}
	if !slices.ContainsFunc(steps, func(s step) bool { return !s.inSync }) {
		return nil
	}
	return catalogdb.Transact(context.WithoutCancel(ctx), f.local.db, func(tx *sql.Tx) error {
		for i, s := range steps {
			if s.inSync {
				continue
			}
			if err := errors.Join(f.local.mirror(tx, names[i], s.now), s.recordLostCommit(tx)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s step) recordLostCommit(tx *sql.Tx) error {
	if s.leftFolder != "" {
		const set = `INSERT INTO serac_settings VALUES ($1, 'true') ON CONFLICT DO NOTHING`
		if _, err := tx.Exec(set, lostCommitSetting+s.leftFolder); err != nil {
			return err
		}
	}
	if s.returnedFolder == "" {
		return nil
	}
	_, err := tx.Exec(`DELETE FROM serac_settings WHERE name = $1`, lostCommitSetting+s.returnedFolder)
	return err
}

// planStep decides how to bring a table's local and external versions into agreement. base is the metadata location on
// top of which the table has an unpublished commit, or "" if it has none.
func (f *follower) planStep(
	ctx context.Context, state *State, name iceberg.Name, base string, assumed *iceberg.Table,
) (step, error) {
	now := assumed
	if assumed == nil || assumed.MetadataLocation() != base {
		load := f.client.Load
		if !state.Has(name) {
			load = f.client.Lookup
		}
		entry, err := load(ctx, external.Name(name))
		if err != nil || base == "" && entry.Location == state.locations[name] {
			return step{inSync: true}, err
		}
		now, err = f.versionOf(ctx, name, entry, nil)
		if err != nil {
			return step{}, err
		}
	}
	if base == "" {
		return f.planArrival(ctx, step{now: now})
	}
	if now == nil {
		return step{leftFolder: metafile.TableFolder(base)}, nil
	}
	unpublished, err := state.Table(ctx, name)
	switch {
	case err != nil:
		return step{}, err
	case now.ID() != unpublished.ID():
		return f.planArrival(ctx, step{now: now, leftFolder: metafile.TableFolder(base)})
	case now.Property(iceberg.KnownSnapshotProperty) == unpublished.Property(iceberg.KnownSnapshotProperty):
		return step{now: now}, nil // it has been published after all
	case now.MetadataLocation() == base:
		return step{now: now, next: unpublished}, nil
	}
	next, err := rebase(ctx, base, unpublished, now)
	return step{now: now, next: next}, err
}

// planArrival completes the step that takes on the external catalog's version. A table may come back without its last
// commit, after it was renamed for a while or hidden by the catalog's grants. Its subscription has moved on, so its
// lineage is made to show that its rows are not Serac's.
func (f *follower) planArrival(ctx context.Context, s step) (step, error) {
	if s.now == nil {
		return s, nil
	}
	folder := metafile.TableFolder(s.now.MetadataLocation())
	lost, err := catalogdb.Setting(ctx, f.local.db, lostCommitSetting+folder)
	if err != nil || lost == "" {
		return s, err
	}
	const noSuchSnapshot = -1
	s.returnedFolder = folder
	s.next, err = s.now.StageUpdates(ctx, iceberg.SetKnownSnapshot(noSuchSnapshot))
	return s, err
}

// rebase puts an unpublished commit on top of another engine's, which reached the external catalog first.
//
// The commit's deletes name the files from before, so the other engine's compaction is rolled back. If those files may
// be gone, or the rows have changed, the commit is left out, and only its snapshot id is recorded as the known one. The
// table's lineage then shows that its rows are not Serac's.
func rebase(ctx context.Context, baseLocation string, unpublished, now *iceberg.Table) (*iceberg.Table, error) {
	base, err := iceberg.Load(ctx, now.Warehouse, unpublished.Name, baseLocation)
	if err != nil && !warehouse.IsLost(err) {
		return nil, err
	}
	if err == nil && hasSameRows(now, base) {
		return now.StageUpdates(ctx, external.UpdatesOnTop(base.Metadata, unpublished.Metadata, now.Metadata)...)
	}
	slog.Warn("another engine changed a table while a batch was being published", "table", unpublished.Name.String())
	return now.StageUpdates(ctx, iceberg.SetKnownSnapshot(unpublished.SnapshotID()))
}

// hasSameRows reports whether a version has at most compacted an earlier one, and still keeps that one's snapshot.
func hasSameRows(later, earlier *iceberg.Table) bool {
	now := later.Metadata
	then := earlier.Metadata
	sameShape := now.Version() == then.Version() &&
		now.CurrentSchema().ID == then.CurrentSchema().ID &&
		len(now.Schemas()) == len(then.Schemas()) &&
		len(now.PartitionSpecs()) == len(then.PartitionSpecs()) &&
		len(now.SortOrders()) == len(then.SortOrders())
	onlyCompacted := later.Snapshots().Lineage() == iceberg.Compacted && now.SnapshotByID(earlier.SnapshotID()) != nil
	return sameShape && (later.SnapshotID() == earlier.SnapshotID() || onlyCompacted)
}

// takeSteps commits each step's next version to the external catalog, and sets its now to the outcome.
func (f *follower) takeSteps(ctx context.Context, steps []step) error {
	var moving []*step
	var moves []external.Move
	for i, s := range steps {
		if s.next != nil {
			moving = append(moving, &steps[i])
			moves = append(moves, newMove(s.now, s.next))
		}
	}
	entries, err := f.client.Commit(ctx, moves)
	if failure, ok := errors.AsType[*external.MoveError](err); ok {
		return failureOf(iceberg.Name(failure.Name), failure.Err, f.probeCommit)
	}
	if err != nil {
		return err
	}
	for i, s := range moving {
		s.now, err = f.versionOf(ctx, s.now.Name, entries[i], s.next)
		if err != nil {
			return err
		}
	}
	return nil
}

func newMove(from, to *iceberg.Table) external.Move {
	return external.Move{Name: external.Name(from.Name), From: externalVersion(from), To: externalVersion(to)}
}

func externalVersion(t *iceberg.Table) external.Version {
	return external.Version{Location: t.MetadataLocation(), Metadata: t.Metadata}
}

// isSameTable reports whether an entry is a version of the table that has a metadata file.
func isSameTable(entry external.Entry, location string) bool {
	return entry.Location != "" && metafile.TableFolder(entry.Location) == metafile.TableFolder(location)
}

// versionOf returns the version that an entry of the external catalog points to, or nil for an empty entry. sent is the
// version that the catalog has made this one from, or nil.
func (f *follower) versionOf(
	ctx context.Context, name iceberg.Name, entry external.Entry, sent *iceberg.Table,
) (*iceberg.Table, error) {
	switch {
	case entry.Location == "":
		return nil, nil
	case sent != nil && sent.MetadataLocation() == entry.Location:
		return sent, nil
	case entry.Metadata == nil:
		return iceberg.Load(ctx, f.local.warehouse, name, entry.Location)
	}
	metadata, err := metafile.Parse(entry.Metadata)
	if err != nil {
		return nil, &iceberg.TableError{Name: name, Err: fmt.Errorf("read the catalog's metadata: %w", err)}
	}
	version, err := iceberg.FromMetadata(f.local.warehouse, name, metadata, entry.Location)
	if err != nil || sent == nil {
		return version, err
	}
	if !version.OwnsFolder() {
		f.superseded.add(sent.MetadataLocation(), version.Settings().FileGrace())
	}
	if sent.SnapshotID() == version.SnapshotID() {
		sent.Manifests.ShareWith(version.Manifests)
	}
	return version, nil
}
