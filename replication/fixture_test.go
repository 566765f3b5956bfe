package replication

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/catalog"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/replication/destination"
	icebergdest "serac/replication/destination/iceberg"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/staging"
)

const interval = 30 * time.Second

// fixture is a launcher between a fake source and a folder, on a fake clock.
type fixture struct {
	t        *testing.T
	source   *fakeSource
	host     *fakeHost
	launcher *Launcher
	// newLauncher makes one on the same storage.
	newLauncher func() *Launcher
}

// TestMain writes a file outside any fake clock.
// The first page starts an encoder for all, which would belong to its test.
func TestMain(m *testing.M) {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "serac-warm-"))
	defer func() { _ = os.RemoveAll(dir) }()
	warehouse := must(warehouse.Open(ctx, dir))
	writer := must(iceberg.NewTable(warehouse, iceberg.Name{Namespace: "warm", Table: "up"}, describeFake("").Columns)).
		NewWriter()
	if _, _, err := writer.Write(ctx, packed(1, 1)); err != nil {
		panic(err)
	}
	must(writer.Flush())
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ignore(pgerror.Severity, *pgerror.Error) {}

// withFixture runs a test whose source has some tables, and which has no subscription yet.
func withFixture(t *testing.T, tables []string, test func(*fixture)) {
	// Two collections empty the pools of zstd's decoders, whose channels belong to the last test's clock.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		db, err := catalogdb.Open(t.Context(), filepath.Join(dir, "catalog.db"))
		require.NoError(t, err)
		key, err := catalogdb.LoadKey(t.Context(), db, filepath.Join(dir, "secret.key"))
		require.NoError(t, err)
		warehouse, err := warehouse.Open(t.Context(), filepath.Join(dir, "warehouse"))
		require.NoError(t, err)
		store, err := staging.Open(filepath.Join(dir, "staging"), staging.Options{})
		require.NoError(t, err)

		f := &fixture{t: t, source: newFakeSource(tables...), host: &fakeHost{catalog: catalog.New(db, warehouse)}}
		f.newLauncher = func() *Launcher { return NewLauncher(db, key, f.host.catalog, store, nil) }
		f.start()
		defer func() {
			f.launcher.Close()
			require.NoError(t, errors.Join(store.Close(), warehouse.Close(), db.Close()))
			// The clean-ups of cancelled work have timers of their own.
			time.Sleep(time.Hour)
		}()
		test(f)
	})
}

func (f *fixture) start() {
	f.launcher = f.newLauncher()
	f.launcher.newDestinations = func(s *subscription.Storage) []destination.Destination {
		return []destination.Destination{faulty{icebergdest.New(s.Catalog, s.Staging), f.host}}
	}
	f.launcher.Service.sources.newSource = func(source.Config) (source.Source, error) { return f.source, nil }
	require.NoError(f.t, f.launcher.Start(f.t.Context(), f.host))
}

func (f *fixture) restart() {
	f.launcher.Close()
	f.start()
}

// subscribe returns once all that can happen without the clock has.
func (f *fixture) subscribe() {
	options := Options{
		Slot:           "sub",
		CreateTables:   true,
		AutoRefresh:    true,
		CommitInterval: interval,
		CommitBytes:    1 << 30,
	}
	settings := Settings{Name: "sub", Enabled: true, Publications: []string{"pub"}, Options: options}
	definition := Definition{Settings: settings, Connect: true, CreateSlot: true, CopyData: true}
	require.NoError(f.t, f.launcher.Create(f.t.Context(), definition, ignore))
	synctest.Wait()
}

// pass lets some time go by, and the subscription do all that it can in it.
func (f *fixture) pass(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

func (f *fixture) sync() error { return f.launcher.Sync(f.t.Context(), "sub", ignore) }

func (f *fixture) summary() Summary {
	all, err := f.launcher.List(f.t.Context())
	require.NoError(f.t, err)
	return all[0]
}

func (f *fixture) table(name string) Table {
	for _, t := range f.summary().Tables {
		if t.Target.Table == name {
			return t
		}
	}
	require.FailNow(f.t, "the subscription lacks a table", name)
	return Table{}
}

func (f *fixture) replica(name string) rows {
	targets, err := f.host.Targets(f.t.Context(), Writer{}, []iceberg.Name{{Namespace: "public", Table: name}})
	require.NoError(f.t, err)
	table := icebergdest.TableOf(targets[0].Version)
	found := rows{}
	require.NoError(f.t, table.Scan(f.t.Context(), table.Columns, func(_ string, _ uint32, r row.Row) error {
		cells := r.Cells(nil)
		id := binary.BigEndian.Uint32(cells[0].Value())
		require.NotContains(f.t, found, id)
		found[id] = binary.BigEndian.Uint32(cells[1].Value())
		return nil
	}))
	return found
}

// requireExact holds each ready table against its source at the checkpoint. The subscription must be at rest.
func (f *fixture) requireExact() {
	summary := f.summary()
	require.NotEqual(f.t, Stopped, summary.State, summary.Failures.Last)
	for _, t := range summary.Tables {
		if t.State == subscription.Ready {
			require.Equal(f.t, f.source.rowsAt(t.Source.Name, summary.Committed), f.replica(t.Target.Table),
				t.Target.String())
		}
	}
}

// requireEqual syncs, and holds every table against its source as that is now.
func (f *fixture) requireEqual() {
	require.NoError(f.t, f.sync())
	for _, name := range f.source.names() {
		require.Equal(f.t, f.source.rowsAt(name, f.source.present()), f.replica(name), name)
	}
}
