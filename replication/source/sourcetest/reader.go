package sourcetest

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
)

const (
	// filledRows is enough for a source that cuts by pages to make several chunks.
	filledRows = 700
	chunkRows  = 100
	buckets    = 8
)

// reading is a reader of the table "a", with the stream of its link.
type reading struct {
	*subscriber
	source.Reader
	stream *stream
	// rows are those that the table began with, in the order of their ids.
	rows []Write
}

// readFilled subscribes to a table whose ids have gaps, and include the least and the greatest.
func (s *subscriber) readFilled() *reading {
	s.CreateTable("a")
	rows := []Write{insert("a", math.MinInt32, 0)}
	for i := range int32(filledRows - 2) {
		rows = append(rows, insert("a", i*i-50, i%7))
	}
	rows = append(rows, insert("a", math.MaxInt32, 1))
	s.Commit(rows...)
	s.subscribe()
	return s.read(rows)
}

func (s *subscriber) read(rows []Write) *reading {
	stream := s.stream()
	reader := need[source.Readable](s, stream.link).NewReader(0, func(int, string) {})
	s.Cleanup(reader.Close)
	require.NoError(s, reader.AwaitVisible(s.Context()))
	return &reading{subscriber: s, Reader: reader, stream: stream, rows: rows}
}

func (r *reading) plan(purpose source.Purpose, regions ...source.Region) []source.Range {
	extent, err := r.Plan(r.Context(), purpose, regions)
	require.NoError(r, err)
	require.False(r, extent.NeedsSnapshot)
	return extent.Ranges
}

func (r *reading) cut(rows int64, ranges ...source.Range) (chunks []source.Chunk) {
	for _, rest := range ranges {
		for rest != "" {
			chunk, next, err := r.Cut(r.Context(), rest, rows)
			require.NoError(r, err)
			require.Less(r, len(chunks), 10*filledRows, "the cuts never end")
			chunks = append(chunks, chunk)
			rest = next
		}
	}
	return chunks
}

// readAll returns the rows of some chunks in the order of their ids.
func (r *reading) readAll(chunks ...source.Chunk) (rows []Write) {
	for _, chunk := range chunks {
		require.NoError(r, r.Read(r.Context(), chunk, collect(&rows)))
	}
	return sortedByID(rows)
}

func collect(into *[]Write) func(source.Change) error {
	return func(change source.Change) error {
		*into = append(*into, writeOf("a", change))
		return nil
	}
}

func sortedByID(rows []Write) []Write {
	return slices.SortedFunc(slices.Values(rows), func(a, b Write) int { return cmp.Compare(a.ID, b.ID) })
}

func cellOf(number int32) row.Cell {
	return row.Cell(row.Row{}.Append(binary.BigEndian.AppendUint32(nil, uint32(number))))
}

func (w Write) cells() []row.Cell { return []row.Cell{cellOf(w.ID), cellOf(w.N)} }

var purposes = []source.Purpose{source.ToCopy, source.ToCompare}

func chunksHaveEachRowOnce(s *subscriber) {
	r := s.readFilled()
	for _, purpose := range purposes {
		chunks := r.cut(chunkRows, r.plan(purpose)...)
		require.Greater(s, len(chunks), 1)
		require.Equal(s, r.rows, r.readAll(chunks...))
		require.Equal(s, r.readAll(chunks[1]), r.readAll(r.cut(chunkRows/3, chunks[1].Range)...))
	}
}

func readsEmptyTable(s *subscriber) {
	s.subscribe("a")
	r := s.read(nil)
	for _, purpose := range purposes {
		require.Empty(s, r.readAll(r.cut(chunkRows, r.plan(purpose)...)...))
	}
}

func spansFollowEachOther(s *subscriber) {
	r := s.readFilled()
	ranges := r.plan(source.ToCompare)
	require.Len(s, ranges, 1)
	high := int64(math.MaxInt64)
	for i, chunk := range r.cut(chunkRows, ranges...) {
		span := chunk.Span
		require.NotNil(s, span)
		require.Equal(s, 0, span.Column)
		require.True(s, i == 0 || high < math.MaxInt64)
		// For the first chunk, this wraps around to the least.
		require.Equal(s, high+1, span.Low)
		require.LessOrEqual(s, span.Low, span.High)
		high = span.High
		inSpan := slices.DeleteFunc(slices.Clone(r.rows), func(w Write) bool {
			return int64(w.ID) < span.Low || int64(w.ID) > span.High
		})
		require.ElementsMatch(s, inSpan, r.readAll(chunk))
	}
	require.Equal(s, int64(math.MaxInt64), high)
}

// rangesOutlastTheirReader also reads after the link has been closed.
func rangesOutlastTheirReader(s *subscriber) {
	first := s.readFilled()
	first.stream.close()
	ranges := first.plan(source.ToCopy)
	chunk, rest, err := first.Cut(s.Context(), ranges[0], chunkRows)
	require.NoError(s, err)
	rows := first.readAll(chunk)

	second := s.read(first.rows)
	rows = append(rows, second.readAll(second.cut(chunkRows, append(ranges[1:], rest)...)...)...)
	require.Equal(s, first.rows, sortedByID(rows))
}

// chunksAndStreamGiveTheTable changes rows on both sides of each chunk, and replays the stream over what was read.
func chunksAndStreamGiveTheTable(s *subscriber) {
	r := s.readFilled()
	want := map[int32]int32{}
	replay(want, r.rows)
	got := map[int32]int32{}
	for i, chunk := range r.cut(chunkRows, r.plan(source.ToCopy)...) {
		replay(got, r.readAll(chunk))
		writes := []Write{
			update("a", r.rows[i].ID, 100),
			update("a", r.rows[filledRows-1-i].ID, 200),
			remove("a", r.rows[filledRows/2+i].ID),
			insert("a", int32(-100-i), 300),
		}
		s.Commit(writes...)
		replay(want, writes)
	}
	_, streamed := r.stream.catchUp()
	for _, transaction := range streamed {
		replay(got, transaction.writes)
	}
	require.True(s, maps.Equal(want, got))
}

func replay(table map[int32]int32, writes []Write) {
	for _, write := range writes {
		if write.Operation == source.Delete {
			delete(table, write.ID)
		} else {
			table[write.ID] = write.N
		}
	}
}

func readerPositionIsReached(s *subscriber) {
	r := s.readFilled()
	added := insert("a", -1000, 1)
	s.Commit(added)
	require.Contains(s, r.readAll(r.cut(filledRows, r.plan(source.ToCopy)...)...), added)
	position, err := r.Position(s.Context())
	require.NoError(s, err)
	require.Eventually(s, func() bool {
		source.FeedbackOf(r.stream.link).RequestPosition()
		return r.stream.sink.hasReached(position)
	}, patience, pollPeriod)
	streamed := r.stream.sink.complete()
	s.requireWrites(streamed, []Write{added})
	require.Less(s, streamed[0].at, position)
}

func readsRegions(s *subscriber) {
	r := s.readFilled()
	ids := s.tables[0].ColumnIDs
	regions := []source.Region{
		{{Column: ids[0], To: cellOf(-1)}},
		{
			{Column: ids[0], From: cellOf(50), To: cellOf(90_000 - 50)},
			{Column: ids[1], In: []row.Cell{cellOf(3), cellOf(6), row.Cell(row.Row{}.AppendNull())}},
		},
	}
	want := slices.DeleteFunc(slices.Clone(r.rows), func(w Write) bool {
		return w.ID >= -1 && (w.ID < 50 || w.ID >= 90_000-50 || w.N != 3 && w.N != 6)
	})
	for _, purpose := range purposes {
		require.Equal(s, want, r.readAll(r.cut(chunkRows, r.plan(purpose, regions...)...)...))
	}
}

func readsByKey(s *subscriber) {
	r := s.readFilled()
	const absent = -1000
	want := []Write{r.rows[0], r.rows[1], r.rows[300], r.rows[filledRows-1]}
	keys := []row.Row{row.Row(cellOf(absent))}
	for _, w := range want {
		keys = append(keys, row.Row(cellOf(w.ID)))
	}
	var got []Write
	require.NoError(s, r.ReadKeys(s.Context(), keys, collect(&got)))
	require.Subset(s, got, want)
	require.Subset(s, r.rows, got)
}

func digestsAgreeWithHasher(s *subscriber) {
	r := s.readFilled()
	hash := r.NewHasher([]int{0, 1})
	require.NotEqual(s, hash(insert("a", 1, 2).cells()), hash(insert("a", 2, 1).cells()))
	for _, purpose := range purposes {
		for _, chunk := range r.cut(3*chunkRows, r.plan(purpose)...) {
			want := make([]source.Digest, buckets)
			for _, w := range r.readAll(chunk) {
				sum := hash(w.cells())
				want[sum%buckets].Rows++
				want[sum%buckets].Sum += sum
			}
			got, err := r.Digest(s.Context(), chunk, buckets)
			require.NoError(s, err)
			require.Equal(s, want, got)
		}
	}
}

func listsSomeBuckets(s *subscriber) {
	r := s.readFilled()
	selection := source.Selection{Buckets: make([]bool, buckets), Columns: []int{0}}
	selection.Buckets[1] = true
	selection.Buckets[6] = true
	hashAll := r.NewHasher([]int{0, 1})
	hashOthers := r.NewHasher([]int{1})
	want := map[int32]uint64{}
	for _, w := range r.rows {
		if selection.Buckets[hashAll(w.cells())%buckets] {
			want[w.ID] = hashOthers(w.cells())
		}
	}
	got := map[int32]uint64{}
	for _, chunk := range r.cut(3*chunkRows, r.plan(source.ToCompare)...) {
		require.NoError(s, r.List(s.Context(), chunk, selection, func(change source.Change, others uint64) error {
			cells := change.New.Cells(nil)
			require.Equal(s, source.Insert, change.Operation)
			require.Len(s, cells, 2)
			require.True(s, cells[1].IsUnchanged())
			got[integerOf(cells[0])] = others
			return nil
		}))
	}
	require.Equal(s, want, got)
}

func readEndsAtAnError(s *subscriber) {
	r := s.readFilled()
	chunks := r.cut(filledRows, r.plan(source.ToCopy)...)
	require.ErrorIs(s, r.Read(s.Context(), chunks[0], func(source.Change) error { return errSinkFull }), errSinkFull)
	expired, cancel := context.WithDeadline(s.Context(), time.Time{})
	defer cancel()
	require.Error(s, r.Read(expired, chunks[0], collect(new([]Write))))
	require.Equal(s, r.rows, r.readAll(chunks...))
}
