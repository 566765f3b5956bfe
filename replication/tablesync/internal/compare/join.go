package compare

import (
	"context"
	"slices"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/tablesync/internal/reading"
)

// side sums up the entries that one side has for a key.
type side struct {
	rows   int64
	listed Key
	others uint64
}

func (s *side) add(e entry) {
	s.rows++
	s.listed[0] += e.listed[0]
	s.listed[1] += e.listed[1]
	s.others += e.others
}

// pair is both sides of a key.
type pair struct {
	source, replica side
	// ordinal is that of its row in the replica.
	ordinal uint64
	// isSettled is set once its difference has been noted.
	isSettled bool
}

// joiner turns lists into differences.
type joiner struct {
	*lists
	differences *Spill
	describe    *describer
	record      row.Row

	// pairs are those of one partition. Its rows with the keys in unknown have to be read.
	pairs   map[Key]*pair
	unknown []row.Row
	asked   []Key
	// unanswered are the keys that the source has listed, and then not found.
	unanswered []Key
	hasRead    bool
}

// join writes the differences, and returns the position from which they hold.
func (l *lists) join(ctx context.Context, differences *Spill) (source.Position, error) {
	position, err := l.catchUp(ctx)
	if err != nil {
		return "", err
	}
	j := &joiner{lists: l, differences: differences, describe: l.newDescriber()}
	for partition := range l.spill.Partitions() {
		if err := l.Local(ctx, func() error { return j.joinPartition(partition) }); err != nil {
			return "", err
		}
		if err := j.readUnknown(ctx); err != nil {
			return "", err
		}
	}
	if !j.hasRead {
		return position, nil
	}
	if position, err = l.catchUp(ctx); err != nil {
		return "", err
	}
	for _, key := range j.unanswered {
		if changed, _ := l.Changed.Has(key); !changed {
			return "", ErrKeyUnreadable
		}
	}
	return position, nil
}

// joinPartition reads the partition twice, so that only hashes are in memory.
func (j *joiner) joinPartition(partition int) error {
	j.pairs = map[Key]*pair{}
	err := j.eachEntry(partition, func(e entry) error {
		p := j.pairs[e.key]
		if p == nil {
			p = &pair{}
			j.pairs[e.key] = p
		}
		if e.request > 0 {
			p.source.add(e)
		} else {
			p.replica.add(e)
			p.ordinal = e.ordinal
		}
		return nil
	})
	if err != nil {
		return err
	}
	return j.eachEntry(partition, func(e entry) error {
		switch p := j.pairs[e.key]; {
		case p.source == p.replica || p.isSettled:
			return nil
		case j.Columns.HasKey:
			return j.judgeKey(p, e)
		default:
			return j.judgeWholeRow(p, e)
		}
	})
}

func (j *joiner) eachEntry(partition int, visit func(entry) error) error {
	return j.spill.Each(partition, func(cells []row.Cell) error {
		if e := decodeEntry(cells); j.complete[e.request] {
			return visit(e)
		}
		return nil
	})
}

// judgeWholeRow inserts or deletes one of some equal rows, until both sides have as many.
func (j *joiner) judgeWholeRow(p *pair, e entry) error {
	switch isSource := e.request > 0; {
	case isSource && p.source.rows > p.replica.rows:
		p.source.rows--
		return j.note(p, e, source.Insert)
	case !isSource && p.replica.rows > p.source.rows:
		p.replica.rows--
		return j.note(p, e, source.Delete)
	default:
		return nil
	}
}

func (j *joiner) judgeKey(p *pair, e entry) error {
	if p.source.rows == 0 {
		p.isSettled = true
		return j.note(p, e, source.Delete)
	}
	if e.request == 0 {
		return nil
	}
	p.isSettled = true
	changed, _ := j.Changed.Has(e.key)
	// The caller does not repair a changed key, and only has to hear of it.
	if !j.lacksValues(p) || j.OnlySuspected || changed {
		return j.note(p, e, p.operation())
	}
	if p.source.rows > 1 {
		return ErrKeyUnreadable
	}
	j.unknown = append(j.unknown, pick(nil, e.row.Cells(nil), j.Columns.Source.Key))
	j.asked = append(j.asked, e.key)
	p.isSettled = false
	return nil
}

// lacksValues reports whether the listed columns are not enough to repair a key.
func (j *joiner) lacksValues(p *pair) bool {
	return len(j.others) > 0 && (p.replica.rows != 1 || p.source.rows != 1 || p.source.others != p.replica.others)
}

func (p *pair) operation() source.Operation {
	if p.replica.rows == 0 {
		return source.Insert
	}
	return source.Update
}

// readUnknown reads whole rows by their keys. One may turn out equal, if it has a value that was adjusted.
func (j *joiner) readUnknown(ctx context.Context) error {
	j.hasRead = j.hasRead || len(j.unknown) > 0
	isAsked := map[Key]bool{}
	for _, key := range j.asked {
		isAsked[key] = true
	}
	rows := reading.WholeRows{Visit: func(r, adjusted row.Row) error {
		e, err := j.describe.sent(r, adjusted)
		if err != nil || !isAsked[e.key] {
			return err
		}
		delete(isAsked, e.key)
		e.others = j.describe.hashOthers(j.describe.ordered)
		p := j.pairs[e.key]
		p.source = side{}
		p.source.add(e)
		if p.source == p.replica {
			return nil
		}
		return j.note(p, e, p.operation())
	}}
	if err := j.Source.ReadKeys(ctx, j.unknown, rows.Emit); err != nil {
		return err
	}
	if err := rows.Flush(); err != nil {
		return err
	}
	j.unanswered = append(j.unanswered, slices.DeleteFunc(j.asked, func(key Key) bool { return !isAsked[key] })...)
	j.unknown = nil
	j.asked = nil
	return nil
}

// note writes a difference, in the partition for its place among the replica's rows.
func (j *joiner) note(p *pair, e entry, operation source.Operation) (err error) {
	d := Difference{
		KeyCells: e.keyCells,
		Repair:   source.Change{Operation: operation},
		Adjusted: e.adjusted,
		Doubled:  j.Columns.HasKey && p.replica.rows > 1,
		Shared:   j.Columns.HasKey && p.source.rows > 1,
		Unread:   j.OnlySuspected && j.lacksValues(p),
	}
	switch operation {
	case source.Insert:
		d.Repair.New, err = j.describe.mapper.AppendRow(nil, e.row)
	case source.Update:
		d.Repair.New, err = j.describe.mapper.AppendUpdate(nil, e.row)
	}
	if err != nil {
		return err
	}
	j.record = d.encode(j.record[:0])
	return j.differences.Add(p.ordinal*uint64(j.differences.Partitions())/max(j.replicaRows, 1), j.record)
}
