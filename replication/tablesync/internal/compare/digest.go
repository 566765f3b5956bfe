package compare

import (
	"cmp"
	"context"
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"
	"sync"

	"serac/internal/row"
	"serac/internal/task"
	"serac/replication/internal/subscription"
	"serac/replication/source"
	"serac/replication/tablesync/internal/reading"
)

const (
	// A bucket is meant to have bucketRows. Each chunk may send a digest for every bucket, which bounds their number.
	bucketRows   = 128
	leastBuckets = 16
	mostBuckets  = 1 << 14
	// A stretch has leastStretchRows, or more so that a table has at most mostStretches. Each costs a scan of the
	// replica's files that have rows in its span.
	leastStretchRows = 2_000_000
	mostStretches    = 64
)

// group is the chunks whose rows share buckets: one chunk that has a span, or else all.
type group struct {
	span            *source.Span
	ranges          []source.Range
	source, replica []source.Digest
	// differs is by bucket. It is nil if none does.
	differs []bool
}

// sums are the digests of a stretch.
type sums struct {
	// exist is false if the replica has other values than the source's. Every row is then listed.
	exist bool
	// groups are in the order of their spans.
	groups      []*group
	rest        subscription.Rest
	sourceRows  int64
	replicaRows int64
}

func bucketsFor(rows int64) int {
	return min(max(1<<bits.Len64(uint64(rows/bucketRows)), leastBuckets), mostBuckets)
}

func newGroup(span *source.Span, buckets int) *group {
	return &group{span: span, source: make([]source.Digest, buckets), replica: make([]source.Digest, buckets)}
}

func (s *Stretch) digest(ctx context.Context) (*sums, error) {
	all := &sums{exist: !slices.ContainsFunc(s.Columns.all(), s.Columns.Mapping.Converts), rest: s.Rest}
	ranges := []source.Range{s.Rest.Range}
	if s.Rest.Range == "" {
		extent, err := s.Source.Plan(ctx, source.ToCompare, s.Regions)
		if err != nil {
			return nil, err
		}
		ranges = extent.Ranges
		all.rest.TableRows = extent.Rows
	}
	if err := s.digestSource(ctx, all, ranges); err != nil {
		return nil, err
	}
	hasher := s.Source.Reader.NewHasher(s.Columns.all())
	err := s.scan(ctx, all, func(in *group, cells []row.Cell) error {
		all.replicaRows++
		sum := uint64(1)
		if all.exist {
			sum = hasher(cells)
		}
		bucket := &in.replica[sum%uint64(len(in.replica))]
		bucket.Rows++
		bucket.Sum += sum
		return nil
	})
	return all, err
}

// digestSource goes through the ranges, or through enough of them for a stretch if they have spans.
func (s *Stretch) digestSource(ctx context.Context, all *sums, ranges []source.Range) error {
	d := &digester{
		Stretch:  s,
		sums:     all,
		queue:    s.Source.NewQueue(ranges),
		unsorted: newGroup(nil, bucketsFor(cmp.Or(all.rest.TableRows, leastStretchRows/16))),
	}
	workers, running := task.WithContext(ctx)
	for range s.Source.Connections() {
		workers.Go(func() error { return d.work(running) })
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	all.rest.Range = ""
	if left := d.queue.LeftAfter(nil); len(left) > 0 {
		all.rest.Range = left[0]
	}
	if len(all.groups) == 0 {
		all.groups = []*group{d.unsorted}
		return nil
	}
	slices.SortFunc(all.groups, func(a, b *group) int { return cmp.Compare(a.span.Low, b.span.Low) })
	return nil
}

// digester has the source sum up chunks, on several connections.
type digester struct {
	*Stretch
	queue *reading.Queue

	mu   sync.Mutex
	sums *sums
	// unsorted takes the chunks that have no span.
	unsorted *group
}

func (d *digester) work(ctx context.Context) error {
	for {
		rowsLeft, hasWork := d.rowsLeft()
		if !hasWork {
			return nil
		}
		if err := d.Source.InTurn(ctx, rowsLeft, func() error { return d.digestNext(ctx) }); err != nil {
			return err
		}
	}
}

func (d *digester) rowsLeft() (_ int64, hasWork bool) {
	isEmpty := d.queue.IsEmpty()
	d.mu.Lock()
	defer d.mu.Unlock()
	tableRows := d.sums.rest.TableRows
	isEnough := len(d.sums.groups) > 0 && d.sums.sourceRows >= max(leastStretchRows, tableRows/mostStretches)
	return tableRows - d.sums.sourceRows, !isEmpty && !isEnough
}

func (d *digester) digestNext(ctx context.Context) error {
	next, err := d.queue.Next(ctx)
	if next == nil {
		return err
	}
	in := d.unsorted
	if next.Span != nil && !d.Columns.Mapping.Converts(next.Span.Column) {
		in = newGroup(next.Span, bucketsFor(next.Rows))
	}
	digests, err := d.ask(ctx, next, len(in.source))
	if err != nil {
		return err
	}
	d.queue.Done(next)
	d.mu.Lock()
	defer d.mu.Unlock()
	if in != d.unsorted {
		d.sums.groups = append(d.sums.groups, in)
	}
	in.ranges = append(in.ranges, next.Range)
	var rows int64
	for bucket, digest := range digests {
		in.source[bucket].Rows += digest.Rows
		in.source[bucket].Sum += digest.Sum
		rows += digest.Rows
	}
	d.sums.sourceRows += rows
	d.Progress(rows, d.sums.rest.TableRows)
	return nil
}

// ask repeats a chunk that has given way, since the chunks of a stretch must leave no gap.
func (d *digester) ask(ctx context.Context, next *reading.Task, buckets int) (digests []source.Digest, err error) {
	request := func(ctx context.Context, _ func(source.Change) error) (err error) {
		digests = []source.Digest{{Rows: next.Rows}}
		if d.sums.exist {
			digests, err = d.Source.Reader.Digest(ctx, next.Chunk, buckets)
		}
		return err
	}
	for {
		err := d.queue.Read(ctx, next, request, nil)
		if !reading.IsInterrupted(err) {
			return digests, err
		}
	}
}

// scan visits the replica's rows in the stretch, with their cells in the order of the source's columns.
func (s *Stretch) scan(ctx context.Context, all *sums, visit func(*group, []row.Cell) error) error {
	var cells []row.Cell
	var visitErr error
	cellOf := func(column int) row.Cell { return cells[column] }
	isInRegions := s.Columns.InRegions(s.Regions)
	take := func(r row.Row) error {
		cells = r.Cells(cells[:0])
		if len(s.Regions) > 0 && !isInRegions(cellOf) {
			return nil
		}
		visitErr = cmp.Or(visit(all.groupOf(cells), cells), ctx.Err())
		return visitErr
	}
	return s.Local(ctx, func() (err error) {
		if first := all.groups[0].span; first == nil {
			err = s.Replica.Scan(ctx, s.Columns.Stored(), take)
		} else {
			span := source.Span{Column: first.Column, Low: first.Low, High: all.groups[len(all.groups)-1].span.High}
			err = s.Replica.ScanSpan(ctx, s.Columns.Stored(), span, take)
		}
		if err != nil && visitErr == nil {
			return ReplicaError{err}
		}
		return err
	})
}

func (all *sums) groupOf(cells []row.Cell) *group {
	if len(all.groups) == 1 {
		return all.groups[0]
	}
	var number int64
	if value := cells[all.groups[0].span.Column].Value(); len(value) == 4 {
		number = int64(int32(binary.BigEndian.Uint32(value)))
	} else {
		number = int64(binary.BigEndian.Uint64(value))
	}
	return all.groups[sort.Search(len(all.groups), func(i int) bool { return all.groups[i].span.High >= number })]
}

// differingRows marks the buckets that differ, and counts their rows on each side.
func (all *sums) differingRows() (sourceRows, replicaRows int64, differ bool) {
	for _, in := range all.groups {
		for bucket := range in.source {
			if all.exist && in.source[bucket] == in.replica[bucket] {
				continue
			}
			if in.differs == nil {
				in.differs = make([]bool, len(in.source))
			}
			in.differs[bucket] = true
			sourceRows += in.source[bucket].Rows
			replicaRows += in.replica[bucket].Rows
			differ = true
		}
	}
	return sourceRows, replicaRows, differ
}
