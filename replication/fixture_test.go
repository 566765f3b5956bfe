package replication

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/replication/destination"
	"serac/replication/internal/fake"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

const interval = 30 * time.Second

// server is a Service between a fake source and a fake host, on the fake clock.
type server struct {
	t       *testing.T
	from    source.Source
	host    *fake.Host
	service *Service
}

// withServer runs a test on a server that has no subscription yet. The source must be made on the fake clock too.
func withServer(t *testing.T, newSource func() source.Source, test func(*server)) {
	fake.OnClock(t, func(t *testing.T, host *fake.Host) {
		s := &server{t: t, from: newSource(), host: host}
		s.start()
		defer func() { s.service.Close() }()
		test(s)
	})
}

func (s *server) start() {
	storage := s.host.Storage
	s.service = New(storage.Records.DB, storage.Records.Key, storage.Catalog, storage.Staging, nil)
	s.service.newDestinations = func(*subscription.Storage) []destination.Destination { return storage.Destinations }
	s.service.sources.newSource = func(source.Config) (source.Source, error) { return s.from, nil }
	require.NoError(s.t, s.service.Start(s.t.Context(), s.host))
}

func (s *server) restart() {
	s.service.Close()
	s.start()
}

// crash lets the server write some more rows to the catalog within a time, and starts it again from those.
func (s *server) crash(rows int, within time.Duration) {
	thaw := s.host.FreezeCatalog(s.t, rows)
	fake.Pass(within)
	s.service.Close()
	thaw()
	s.start()
}

func (s *server) alter(edit func(*Options)) {
	require.NoError(s.t, s.service.Commands.Alter(s.t.Context(), "sub", ignoreNotices, func(d *Definition) error {
		edit(&d.Options)
		return nil
	}))
}

func permitAll(Settings) error { return nil }

func (s *server) resync(table string) {
	require.NoError(s.t, s.service.Commands.Resync(s.t.Context(), "sub", new(fake.Name(table)), ignoreNotices, permitAll))
}

// subscribe returns once all that can happen without the clock has. Missing tables are made in Iceberg.
func (s *server) subscribe(edits ...func(*Definition)) {
	options := Options{
		Slot:           "sub",
		CreateTables:   true,
		AutoRefresh:    true,
		CommitInterval: interval,
		CommitBytes:    1 << 30,
	}
	settings := Settings{Name: "sub", Enabled: true, Publications: []string{"pub"}, Options: options}
	definition := Definition{Settings: settings, Connect: true, CreateSlot: true, CopyData: true}
	for _, edit := range edits {
		edit(&definition)
	}
	require.NoError(s.t, s.service.Commands.Create(s.t.Context(), definition, ignoreNotices))
	fake.Pass(0)
}

func (s *server) sync() error {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Hour)
	defer cancel()
	return s.service.Requests.Sync(ctx, "sub", ignoreNotices)
}

func (s *server) summary() Summary {
	all, err := s.service.Monitor.List(s.t.Context())
	require.NoError(s.t, err)
	return all[0]
}

func (s *server) table(name string) Table {
	for _, t := range s.summary().Tables {
		if t.Target.Table == name {
			return t
		}
	}
	require.FailNow(s.t, "the subscription lacks a table", name)
	return Table{}
}

func (s *server) replica(name string) fake.Rows { return s.host.Rows(s.t, name) }

// fixture is a server whose source is a database.
type fixture struct {
	*server
	source *fake.Database
}

// withFixture runs a test whose source has some tables. At its end, the server must have freed all that it took.
func withFixture(t *testing.T, tables []string, test func(*fixture)) {
	withServer(t, func() source.Source { return fake.NewDatabase(tables...) }, func(s *server) {
		f := &fixture{server: s, source: s.from.(*fake.Database)}
		test(f)
		s.service.Close()
		f.requireNothingOpen()
	})
}

func (f *fixture) requireNothingOpen() {
	f.t.Helper()
	require.Zero(f.t, f.source.OpenSnapshots.Load(), "snapshots")
	require.Zero(f.t, f.source.OpenReaders.Load(), "readers")
	require.Zero(f.t, f.host.Holds.Load(), "holds")
	require.Zero(f.t, f.host.Memory.OpenLoads.Load(), "loads")
	require.Zero(f.t, f.host.Memory.OpenDrafts.Load(), "drafts")
	require.Zero(f.t, f.host.Memory.OpenCommits.Load(), "commits")
	require.Zero(f.t, f.host.Memory.OpenMaintenance.Load(), "maintenance")
}

// requireExact holds each ready table against its source at the checkpoint. The subscription must be at rest.
func (f *fixture) requireExact() {
	summary := f.summary()
	require.NotEqual(f.t, Stopped, summary.State, summary.Failures.Last)
	for _, t := range summary.Tables {
		if t.State == subscription.Ready {
			require.Equal(f.t, f.source.RowsAt(t.Source.Name, summary.Committed), f.replica(t.Target.Table),
				t.Target.String())
		}
	}
}

// requireEqual syncs, and holds every table against its source as that is now.
func (f *fixture) requireEqual() {
	require.NoError(f.t, f.sync())
	for _, name := range f.source.Names() {
		require.Equal(f.t, f.source.RowsAt(name, f.source.Present()), f.replica(name), name)
	}
}
