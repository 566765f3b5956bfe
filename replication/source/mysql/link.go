package mysql

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/statement"
)

// link is a dump for the stream, and an ordinary connection for questions.
type link struct {
	server    *Server
	state     *state
	selection selection
	from      source.Checkpoint
	course    course
	stream    *dump
	ledger    ledger

	// found is the catalog at reviewedAt, and names are those in it that matter.
	found      survey
	names      []statement.Name
	reviewed   []*reviewed
	reviewedAt source.Position
	reviewUsed atomic.Bool
	// foreseen is how far the review has read the log.
	foreseen source.Position
	tables   []*followed
	// nextLock is the earliest time for one, in milliseconds.
	nextLock atomic.Int64

	controlMu sync.Mutex
	control   *connection
}

// followed is a table that the link streams.
type followed struct {
	*reviewed
	// shape is that of its changes, which count from one position up to another.
	shape    source.Table
	index    int
	from, to source.Position
	// misses counts the snapshots in a row that could not tell its rows.
	misses atomic.Int64
	// wasRead is set once its copy has been, after which a snapshot is for a comparison.
	wasRead atomic.Bool
}

// Connect implements source.Source.
func (s *Server) Connect(ctx context.Context, from source.Checkpoint) (_ source.Link, err error) {
	l := &link{server: s, from: from}
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	if l.control, err = s.connect(ctx); err != nil {
		return nil, err
	}
	if l.state, err = readState(ctx, l.control); err != nil {
		return nil, err
	}
	if err = cmp.Or(l.state.omission(from, s.config.Publications), l.state.refusal(s.config.Publications...)); err != nil {
		return nil, err
	}
	if l.course, err = s.findCourse(ctx, l.control, l.state, from); err != nil {
		return nil, err
	}
	l.selection, l.ledger = s.selection(l.state), ledger{server: l.state.id, stamps: map[int64]uint32{}, prepared: map[binlog.Place]binlog.Place{}}
	if l.course.gtids != nil {
		l.ledger.gtids = l.course.gtids.Clone()
	}
	l.stream, err = s.openDump(ctx, l.state, l.course.place, l.course.gtids)
	return l, err
}

func (l *link) Close() {
	if l.stream != nil {
		l.stream.close()
	}
	if l.control != nil {
		l.control.close()
	}
}

func (l *link) position(place binlog.Place) source.Position { return positionOf(l.course.epoch, place) }

func (l *link) ask(question func(*connection) error) error {
	l.controlMu.Lock()
	defer l.controlMu.Unlock()
	return question(l.control)
}

func (l *link) Origin(at source.Position) string {
	if at == l.from.Position {
		return l.from.Origin
	}
	_, place := placeOf(at)
	return l.ledger.originAt(place).String()
}

func (l *link) Position(ctx context.Context) (position source.Position, err error) {
	err = l.ask(func(conn *connection) error {
		head, err := conn.head(ctx)
		position = l.position(head)
		return err
	})
	return position, err
}

func (l *link) Follow(tables []source.Table) {
	byID := map[string]*reviewed{}
	for _, t := range l.reviewed {
		byID[t.Table.ID] = t
	}
	for i, table := range tables {
		t := &followed{reviewed: byID[table.ID], shape: table, index: i, to: source.Present}
		if t.from = max(t.since, table.Since, l.from.Position); table.Uncopied {
			t.trail, t.from = newTrail(l.state, t.now, table.Since), max(table.Since, l.from.Position)
		} else if t.isEnding() {
			t.to = min(t.until, l.reviewedAt)
			// Its replica keeps the columns that it has.
			if next := slices.IndexFunc(t.stages, func(s stage) bool { return !slices.Equal(s.columns, t.stages[0].columns) }); next >= 0 {
				t.to = min(t.to, t.stages[next].after)
			}
		}
		l.tables = append(l.tables, t)
	}
}

// stageAt returns the table as the transaction at a position found it, or nil if that does not count.
func (t *followed) stageAt(at source.Position) *stage {
	if at < t.from || at >= t.to {
		return nil
	}
	i := len(t.stages) - 1
	for t.stages[i].after >= at {
		i--
	}
	return &t.stages[i]
}

// Recheck implements source.Link. The stream shows all that is logged, so this is for what is not, and for the tables that are not streamed.
func (l *link) Recheck(ctx context.Context, upTo source.Position) (map[int]json.RawMessage, error) {
	if upTo < l.reviewedAt {
		return nil, nil
	}
	departed, err := l.departures()
	// The review itself covers one commit at its position, so that a backlog gets there even while its tables go on changing.
	if err != nil || upTo == l.reviewedAt && !l.reviewUsed.Swap(true) {
		return departed, err
	}
	return departed, l.ask(func(conn *connection) (err error) {
		// A switch-over makes a replica of the server, and ends no connection.
		server := *l.state
		if server.isReplica, err = server.replicatesUnlogged(ctx, conn); err != nil || server.isReplica {
			return cmp.Or(err, server.omission(l.from, nil), server.refusal())
		}
		if err := l.checkLog(ctx, conn, upTo); err != nil {
			return err
		}
		now, err := l.selection.readCatalog(ctx, conn)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(l.names, func(name statement.Name) bool { return !l.found.catalog[name].equals(now[name]) }) ||
			!slices.Equal(l.found.sorted(), now.sorted()) {
			return source.ErrChanged
		}
		for _, t := range l.reviewed {
			if name := t.last().name; (t.Unfit != nil || t.Unreadable != nil) && now[name] != nil {
				if p, err := conn.probe(ctx, now[name].Name); err != nil {
					return err
				} else if !p.equals(l.found.probes[name]) {
					return source.ErrChanged
				}
			}
		}
		return nil
	})
}

func (l *link) Stream(ctx context.Context, sink source.Sink) error {
	d := l.newDecoder(ctx, l.tables, sink, func(tables []*followed, err error) error {
		if stale, ok := errors.AsType[*source.Stale](err); ok {
			for _, t := range tables {
				stale.Tables = append(stale.Tables, t.shape.ID)
			}
		}
		return err
	})
	defer d.close()
	d.skip, d.localOnly, d.ledger = l.server.config.Skip, l.server.config.LocalOnly, &l.ledger
	for _, t := range l.tables {
		if epoch, _ := placeOf(t.shape.Since); t.shape.Uncopied && epoch != l.course.epoch {
			return d.stale("Its copy was read from another server.", t)
		}
	}
	// No table takes changes from before the checkpoint, so this only finds the transactions that are still prepared.
	if start := l.course.prepared; start != nil {
		if err := l.server.scan(ctx, l.state, *start, l.course.place, d.visit); err != nil {
			return err
		}
	}
	stream, reached := l.stream, binlog.Place{}
	return l.server.read(ctx, stream, func() bool {
		// Between two files there is no stamp to go with a position.
		if stream.Stamp != 0 {
			if reached.File != stream.End.File {
				l.ledger.noteFile(stream.End.File, stream.Stamp, reached)
			}
			reached = stream.End
			sink.Reach(l.position(stream.End))
		}
		return false
	}, func(event *binlog.Event) error {
		if event.Begins {
			if err := l.ledger.add(&stream.Transaction); err != nil {
				return err
			}
		}
		return d.visit(stream, event)
	})
}
