package compare

import (
	"context"
	"slices"
	"sync"

	"serac/internal/row"
	"serac/internal/task"
	"serac/replication/internal/target"
	"serac/replication/source"
	"serac/replication/tablesync/internal/reading"
)

// entry is one listed row of either side.
type entry struct {
	key Key
	// listed is a hash of the listed columns, and others the source's hash of the rest.
	listed Key
	others uint64
	// request numbers the source's requests from 1. It is 0 for a row of the replica, which has its ordinal there.
	request, ordinal uint64
	// keyCells has the replica's columns. A row of the source also has row, in its own columns, and adjusted.
	keyCells, row, adjusted row.Row
}

func (e *entry) encode(to row.Row) row.Row {
	to = appendNumbers(to, e.key[0], e.key[1], e.listed[0], e.listed[1], e.others, e.request, e.ordinal)
	return to.Append(e.keyCells).Append(e.row).Append(e.adjusted)
}

func decodeEntry(cells []row.Cell) entry {
	numbers := cells[0]
	return entry{
		key:      Key{numberAt(numbers, 0), numberAt(numbers, 1)},
		listed:   Key{numberAt(numbers, 2), numberAt(numbers, 3)},
		others:   numberAt(numbers, 4),
		request:  numberAt(numbers, 5),
		ordinal:  numberAt(numbers, 6),
		keyCells: cells[1].Value(),
		row:      cells[2].Value(),
		adjusted: cells[3].Value(),
	}
}

// lists has the rows of both sides in the buckets that differ, partitioned by key.
type lists struct {
	*Stretch
	sums  *sums
	spill *Spill
	// listed and others divide the numbers of the source's columns. others is empty if whole rows are listed.
	listed, others []int
	// replicaRows counts the replica's entries.
	replicaRows uint64

	mu sync.Mutex
	// complete is by request. The entries of one that was interrupted do not count.
	complete []bool
}

func (s *Stretch) newLists(all *sums, whole bool, rows int64) *lists {
	l := &lists{Stretch: s, sums: all, spill: NewSpill(s.Staging, rows), complete: []bool{true}}
	for _, column := range s.Columns.all() {
		if whole || slices.Contains(s.Columns.Source.Key, column) || slices.Contains(s.Suspected, column) {
			l.listed = append(l.listed, column)
		} else {
			l.others = append(l.others, column)
		}
	}
	return l
}

func (l *lists) fill(ctx context.Context) error {
	if err := l.listSource(ctx); err != nil {
		return err
	}
	return l.listReplica(ctx)
}

func (l *lists) listReplica(ctx context.Context) error {
	hashAll := l.Source.Reader.NewHasher(l.Columns.all())
	describe := l.newDescriber()
	var record row.Row
	return l.scan(ctx, l.sums, func(in *group, cells []row.Cell) error {
		if in.differs == nil || l.sums.exist && !in.differs[hashAll(cells)%uint64(len(in.differs))] {
			return nil
		}
		e := describe.stored(cells)
		e.others = describe.hashOthers(cells)
		e.ordinal = l.replicaRows
		l.replicaRows++
		record = e.encode(record[:0])
		return l.spill.Add(e.key[0], record)
	})
}

func (l *lists) listSource(ctx context.Context) error {
	var ranges []source.Range
	var groups []*group
	var rows int64
	for _, in := range l.sums.groups {
		wanted := in.differingSourceRows()
		if wanted == 0 && l.sums.exist {
			continue
		}
		rows += wanted
		ranges = append(ranges, in.ranges...)
		groups = append(groups, slices.Repeat([]*group{in}, len(in.ranges))...)
	}
	queue := l.Source.NewQueue(ranges)
	listNext := func(ctx context.Context) error {
		next, err := queue.Next(ctx)
		if next == nil {
			return err
		}
		err = l.listChunk(ctx, queue, next, groups[next.Origin])
		if reading.IsInterrupted(err) {
			queue.PutBack(next)
			return nil
		}
		queue.Done(next)
		return err
	}
	workers, running := task.WithContext(ctx)
	for range l.Source.Connections() {
		workers.Go(func() error {
			for !queue.IsEmpty() {
				if err := l.Source.InTurn(running, rows, func() error { return listNext(running) }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return workers.Wait()
}

func (in *group) differingSourceRows() (rows int64) {
	for bucket, differs := range in.differs {
		if differs {
			rows += in.source[bucket].Rows
		}
	}
	return rows
}

func (l *lists) listChunk(ctx context.Context, queue *reading.Queue, next *reading.Task, in *group) error {
	number := l.beginRequest()
	describe := l.newDescriber()
	// latest is the hash that came with the last Insert, and others that of the row that rows has not yet visited.
	var latest, others uint64
	var record row.Row
	rows := reading.WholeRows{Visit: func(r, adjusted row.Row) error {
		e, err := describe.sent(r, adjusted)
		if err != nil {
			return err
		}
		if len(l.others) > 0 {
			e.others = others
		}
		e.request = number
		record = e.encode(record[:0])
		return l.spill.Add(e.key[0], record)
	}}
	request := func(ctx context.Context, emit func(source.Change) error) error {
		if !l.sums.exist {
			return l.Source.Reader.Read(ctx, next.Chunk, emit)
		}
		selection := source.Selection{Buckets: in.differs, Columns: l.listed}
		return l.Source.Reader.List(ctx, next.Chunk, selection, func(change source.Change, hash uint64) error {
			if change.Operation == source.Insert {
				latest = hash
			}
			return emit(change)
		})
	}
	err := queue.Read(ctx, next, request, func(change source.Change) error {
		err := rows.Emit(change)
		others = latest
		return err
	})
	if err != nil {
		return err
	}
	l.completeRequest(number)
	return rows.Flush()
}

func (l *lists) beginRequest() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.complete = append(l.complete, false)
	return uint64(len(l.complete) - 1)
}

func (l *lists) completeRequest(number uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.complete[number] = true
}

// describer makes entries for one goroutine. Each is valid until the next.
type describer struct {
	columns *Columns
	mapper  target.Mapper
	listed  []int
	// key has the source's column for each of the key's, in the replica's order.
	key        []int
	hashOthers source.Hasher

	cells, ordered           []row.Cell
	mapped, picked, keyCells row.Row
}

func (l *lists) newDescriber() *describer {
	d := &describer{
		columns:    l.Columns,
		mapper:     target.Mapper{Mapping: l.Columns.Mapping},
		listed:     l.listed,
		hashOthers: func([]row.Cell) uint64 { return 0 },
	}
	if len(l.others) > 0 {
		d.hashOthers = l.Source.Reader.NewHasher(l.others)
	}
	for _, number := range l.Columns.Key {
		d.key = append(d.key, slices.Index(l.Columns.Fed, number))
	}
	return d
}

// stored takes the replica's cells, in the order of the source's columns.
func (d *describer) stored(cells []row.Cell) entry {
	d.keyCells = pick(d.keyCells[:0], cells, d.key)
	d.picked = pick(d.picked[:0], cells, d.listed)
	return entry{key: KeyOf(d.keyCells), listed: hash(d.picked), keyCells: d.keyCells}
}

// sent takes a row of the source. Afterwards ordered has its cells as the replica would store them.
func (d *describer) sent(r, adjusted row.Row) (e entry, err error) {
	if d.mapped, err = d.mapper.AppendRow(d.mapped[:0], r); err != nil {
		return e, err
	}
	d.cells = d.mapped.Cells(d.cells[:0])
	d.ordered = d.ordered[:0]
	for _, number := range d.columns.Fed {
		d.ordered = append(d.ordered, d.cells[number])
	}
	e = d.stored(d.ordered)
	e.row = r
	e.adjusted = adjusted
	return e, nil
}
