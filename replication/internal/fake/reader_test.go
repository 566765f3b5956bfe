package fake

import (
	"context"
	"encoding/binary"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
)

// readerOf follows the table a, which it gives the rows from 0 up to a number.
func readerOf(t *testing.T, rows uint32) (*Database, source.Reader) {
	d := NewDatabase("a")
	for id := range rows {
		d.Commit(Set("a", id, 1))
	}
	link, _ := review(t, d)
	link.Follow([]source.Table{Describe("a")})
	return d, link.(source.Readable).NewReader(0, nil)
}

// review compares the table a with what it was at first.
func review(t *testing.T, d *Database) (source.Link, source.TableDiff) {
	link, err := d.Connect(t.Context(), source.Checkpoint{})
	require.NoError(t, err)
	found, err := link.Review(t.Context(), []source.Table{Describe("a")})
	require.NoError(t, err)
	return link, found.Tables[0]
}

// countReads copies a table in chunks of ten rows, and returns how often it has met each id.
func countReads(t *testing.T, from source.Reader, afterChunk func()) map[uint32]int {
	extent, err := from.Plan(t.Context(), source.ToCopy, nil)
	require.NoError(t, err)
	counts := map[uint32]int{}
	for rest := extent.Ranges[0]; rest != ""; afterChunk() {
		var chunk source.Chunk
		chunk, rest, err = from.Cut(t.Context(), rest, 10)
		require.NoError(t, err)
		require.NoError(t, from.Read(t.Context(), chunk, func(change source.Change) error {
			id, _ := change.New.Next()
			counts[binary.BigEndian.Uint32(id.Value())]++
			return nil
		}))
	}
	return counts
}

func TestAnUpdatedRowCanBeInTwoChunksOrInNone(t *testing.T) {
	d, from := readerOf(t, 100)
	counts := countReads(t, from, func() {
		for id := range uint32(50) {
			d.Commit(Set("a", id, 2))
		}
	})
	timesRead := map[int]bool{}
	for id := range uint32(50) {
		timesRead[counts[id]] = true
		require.Equal(t, 1, counts[50+id])
	}
	require.True(t, timesRead[0] && timesRead[2])
}

func TestReadsAndTheLogDisagreeForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, from := readerOf(t, 0)
		reveal := d.CommitInvisibly(Set("a", 1, 1))
		d.CommitUnflushed(Set("a", 2, 1))
		require.Equal(t, map[uint32]int{2: 1}, countReads(t, from, func() {}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, from.AwaitVisible(ctx), context.DeadlineExceeded)

		time.AfterFunc(time.Second, reveal)
		require.NoError(t, from.AwaitVisible(t.Context()))
		d.Restart()
		require.Equal(t, map[uint32]int{1: 1}, countReads(t, from, func() {}))
	})
}

func TestNewPlacesOutdateARange(t *testing.T) {
	d, from := readerOf(t, 1)
	extent, err := from.Plan(t.Context(), source.ToCopy, nil)
	require.NoError(t, err)
	d.Repack("a")
	_, _, err = from.Cut(t.Context(), extent.Ranges[0], 1)
	require.ErrorIs(t, err, source.ErrSnapshotOutdated)
	require.Len(t, countReads(t, from, func() {}), 1)
}

func TestAReviewAccountsForMigrations(t *testing.T) {
	d, _ := readerOf(t, 4)
	d.AddDefault("a")
	d.Refill("a", 0, 2, nil)
	d.Refill("a", 2, 3, nil)
	d.Commit(Set("a", 2, 5))
	require.Equal(t, []string{"2 5 1005", "3 1 1000"}, d.Content("a"))
	region := func(from, to uint32) []source.Region {
		return []source.Region{{{Column: 1, From: row.Cell(Pack(from)), To: row.Cell(Pack(to))}}}
	}
	_, diff := review(t, d)
	require.Equal(t, source.Migrated, diff.Outcome)
	require.Equal(t, map[int]row.Cell{3: row.Cell(Pack(1000))}, diff.Migration.Defaults)
	require.Equal(t, region(0, 2), diff.Migration.Emptied)
	require.Equal(t, region(2, 3), diff.Migration.Refilled)

	d.Rewrite("a")
	_, diff = review(t, d)
	require.Equal(t, source.Rewritten, diff.Outcome)
}
