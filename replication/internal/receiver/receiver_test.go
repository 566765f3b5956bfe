package receiver

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
	"serac/staging"
)

func newStore(t *testing.T) *staging.Store {
	store, err := staging.Open(t.TempDir(), staging.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

func newReceiver(t *testing.T) *Receiver {
	r := New(t.Context(), newStore(t), "1", false)
	t.Cleanup(r.Close)
	return r
}

var (
	small = source.Change{Operation: source.Update, Table: 3, OldKey: row.Row("key"), New: row.Row("new")}
	large = source.Change{Table: 70000, OldKey: row.Row{}, New: bytes.Repeat([]byte("x"), 2*bufferBytes)}
)

func send(t *testing.T, r *Receiver, in source.Transaction, changes ...source.Change) {
	require.NoError(t, r.Begin(t.Context(), in))
	for _, change := range changes {
		require.NoError(t, r.Change(change))
	}
}

// readAll returns the position of each transaction and each change, in their order.
func readAll(t *testing.T, log io.Reader) (found []any) {
	var reader Reader
	for {
		record, err := reader.Read(log)
		if errors.Is(err, io.EOF) {
			return found
		}
		require.NoError(t, err)
		if record.IsBegin() {
			found = append(found, string(record.Transaction().At))
		} else {
			found = append(found, record.Change)
		}
	}
}

func TestOnlyWholeTransactionsCountAsReceived(t *testing.T) {
	r := newReceiver(t)
	woken := r.Await(1)
	send(t, r, source.Transaction{At: "2"}, small, large, small)
	received, err := r.Received()
	require.NoError(t, err)
	require.Equal(t, Mark{Position: "1"}, received)
	require.Empty(t, woken)
	require.False(t, r.WillFreeRoom())

	r.Reach("3")
	r.Reach("2")
	received, err = r.Received()
	require.NoError(t, err)
	require.EqualValues(t, "3", received.Position)
	require.Len(t, woken, 1)
	require.True(t, r.WillFreeRoom())

	wanted := []any{"2", small, large, small}
	require.Equal(t, wanted, readAll(t, r.LookAhead(0, received.Offset)))
	require.Equal(t, wanted, readAll(t, r.Log()))
	require.Empty(t, readAll(t, r.Log()))
}

func TestStatsHaveTheOldestTransactionThatIsNotCommitted(t *testing.T) {
	r := newReceiver(t)
	first := time.Unix(100, 0)
	second := first.Add(time.Minute)
	send(t, r, source.Transaction{At: "1", Committed: first}, small)
	r.Reach("2")
	between, _ := r.Received()
	send(t, r, source.Transaction{At: "2", Committed: second}, small)
	r.Reach("3")
	require.Equal(t, first, r.Stats().OldestPending)

	r.SetCommitted(between.Offset)
	require.Equal(t, second, r.Stats().OldestPending)
	require.Equal(t, between.Offset, r.Stats().StagedBytes)
	r.SetCommitted(2 * between.Offset)
	require.Zero(t, r.Stats().OldestPending)

	spool := r.NewSpool()
	_, err := spool.Write([]byte("running"))
	require.NoError(t, err)
	require.EqualValues(t, len("running"), r.Stats().StagedBytes)
	require.NoError(t, spool.Close())
	require.Zero(t, r.Stats().StagedBytes)
}
