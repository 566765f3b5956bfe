package live_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/internal/row"
	"serac/internal/task"
	"serac/replication/internal/fake"
	"serac/replication/internal/live"
	"serac/replication/internal/receiver"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

func TestNoSnapshotIsOlderThanTheSessionsReview(t *testing.T) {
	fake.OnClock(t, func(t *testing.T, host *fake.Host) {
		var endpoint live.Endpoint
		_, err := endpoint.Snapshot(t.Context())
		require.ErrorIs(t, err, live.ErrNoSession)

		log := receiver.New(t.Context(), host.Storage.Staging, "1", false)
		defer log.Close()
		endpoint.Open(nil, log, "2")
		_, err = endpoint.Snapshot(t.Context())
		require.EqualError(t, err, "is catching up")

		log.Reach("2")
		time.AfterFunc(time.Second, endpoint.Close)
		_, err = endpoint.Snapshot(t.Context())
		require.ErrorIs(t, err, live.ErrNoSession)
	})
}

func TestASnapshotHasWhatWasReceivedUntilItIsReleased(t *testing.T) {
	fake.OnClock(t, func(t *testing.T, host *fake.Host) {
		ctx := t.Context()
		name := fake.Name("a")
		host.CreateIceberg(t, name, fake.Describe("a").Columns)
		tables := host.OpenTables(t, host.Subscribe(t, "1", subscription.Emptying, "a"))
		log := receiver.New(ctx, host.Storage.Staging, "1", false)
		defer log.Close()
		reads := &live.Reads{
			Receiver: log,
			Tables:   tables,
			Local:    host.Scratch(),
			Report:   func(err error) { t.Error(err) },
		}
		var endpoint live.Endpoint
		incoming := endpoint.Open(nil, log, "1")
		read := func() *live.Snapshot {
			time.Sleep(time.Second)
			serving := task.NewGroup()
			serving.Go(func() error { return reads.Serve(ctx, <-incoming, 0, "1") })
			snapshot, err := endpoint.Snapshot(ctx)
			require.NoError(t, err)
			require.NoError(t, serving.Wait())
			return snapshot
		}

		require.NoError(t, log.Begin(ctx, source.Transaction{At: "1"}))
		require.NoError(t, log.Change(source.Change{Operation: source.Insert, New: fake.Pack(1, 10)}))
		unfinished := read()
		require.Equal(t, &iceberg.Overlay{Replace: true}, unfinished.Tables[name].Overlay, "it only starts empty")
		unfinished.Release()

		log.Reach("2")
		snapshot := read()
		reads.DropForks(ctx)
		files := snapshot.Tables[name].Overlay.Local
		require.Len(t, files, 1)
		require.EqualValues(t, 1, files[0].Rows())
		require.Empty(t, host.Rows(t, "a"))

		local, err := iceberg.NewTable(host.Scratch(), name, fake.Describe("a").Columns)
		require.NoError(t, err)
		scan := func() error {
			return local.Reader().ScanFiles(ctx, files, iceberg.Deletes{}, local.Columns,
				func(_ string, _ uint32, r row.Row) error {
					require.Equal(t, fake.Pack(1, 10), r)
					return nil
				})
		}
		require.NoError(t, scan())
		snapshot.Release()
		require.Error(t, scan())
	})
}
