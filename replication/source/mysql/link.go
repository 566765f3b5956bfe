package mysql

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/checkpoint"
	"serac/replication/source/mysql/internal/chunk"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/pool"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/review"
	"serac/replication/source/mysql/internal/setup"
	"serac/replication/source/mysql/internal/snapshot"
	"serac/replication/source/mysql/internal/stream"
)

// link is two connections to one server: a dump for the stream, and an ordinary one for queries.
type link struct {
	config  source.Config
	start   *checkpoint.ResumePoint
	dump    *dump.Dump
	tracker *checkpoint.Tracker

	controlMu sync.Mutex
	control   *client.Conn

	// Review sets review, and Follow sets the others.
	review    *review.Review
	plan      *stream.Plan
	readers   *pool.Pool
	snapshots *snapshot.Taker
	// reviewUsed is set once a commit at the review's position has gone without a recheck.
	reviewUsed atomic.Bool
}

var (
	_ source.Readable    = (*link)(nil)
	_ source.Rechecker   = (*link)(nil)
	_ source.Snapshotter = (*link)(nil)
)

// Connect implements source.Source.
func (s *Source) Connect(ctx context.Context, from source.Checkpoint) (_ source.Link, err error) {
	server, control, err := publisher.Open(ctx, s.dialer, s.charsets)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			control.Close()
		}
	}()
	if err := setup.RefusalToResume(server, s.config.Publications, from); err != nil {
		return nil, err
	}
	start, err := checkpoint.Locate(ctx, server, control, from)
	if err != nil {
		return nil, err
	}
	log, err := dump.Open(ctx, server, start.At, start.GTIDs)
	if err != nil {
		return nil, err
	}
	return &link{
		config:  s.config,
		start:   start,
		dump:    log,
		tracker: checkpoint.NewTracker(start),
		control: control,
	}, nil
}

func (l *link) Close() {
	l.dump.Close()
	l.control.Close()
}

func (l *link) Review(ctx context.Context, tables []source.Table) (result source.Review, err error) {
	l.controlMu.Lock()
	defer l.controlMu.Unlock()
	if l.review, err = review.Run(ctx, l.control, l.start, l.config, tables); err != nil {
		return result, err
	}
	result.Position = l.review.Position
	for i, t := range l.review.Tables {
		if i < len(tables) {
			result.Tables = append(result.Tables, t.Diff)
		} else {
			result.Joined = append(result.Joined, t.Diff)
		}
	}
	return result, nil
}

func (l *link) Follow(tables []source.Table) {
	l.plan = stream.NewPlan(l.start, l.config, l.review, tables)
	l.readers = pool.New(l.start.Server)
	l.snapshots = snapshot.NewTaker(l.plan, l.readers)
}

func (l *link) Stream(ctx context.Context, sink source.Sink) error {
	return l.plan.Run(ctx, l.dump, l.tracker, sink)
}

func (l *link) Origin(at source.Position) string { return l.tracker.Origin(at) }

func (l *link) Position(ctx context.Context) (source.Position, error) {
	l.controlMu.Lock()
	defer l.controlMu.Unlock()
	end, err := publisher.LogEnd(ctx, l.control)
	return l.start.Position(end), err
}

func (l *link) NewReader(table int, waiting source.Waiting) source.Reader {
	return chunk.NewReader(l.plan, l.readers, table, waiting)
}

func (l *link) Snapshot(ctx context.Context, table int, waiting source.Waiting) (source.Snapshot, error) {
	return l.snapshots.Take(ctx, table, waiting)
}

func (l *link) Instance() string { return l.start.Server.Instance() }

// Recheck looks for the changes that the stream does not show.
func (l *link) Recheck(ctx context.Context, upTo source.Position) (map[int]json.RawMessage, error) {
	if upTo < l.review.Position {
		return nil, nil
	}
	departed, err := l.plan.Departures()
	if err != nil {
		return nil, err
	}
	// The review itself covers one commit at its position.
	// Otherwise a backlog would never be committed while its tables go on being altered.
	if upTo == l.review.Position && !l.reviewUsed.Swap(true) {
		return departed, nil
	}
	l.controlMu.Lock()
	defer l.controlMu.Unlock()
	if err := l.checkStillLogging(ctx); err != nil {
		return departed, err
	}
	if err := l.tracker.CheckNoGap(ctx, l.control, upTo); err != nil {
		return departed, err
	}
	if err := l.review.CheckCatalog(ctx, l.control); err != nil {
		return departed, err
	}
	return departed, l.plan.CheckCreations(ctx, l.control, upTo, departed)
}

// checkStillLogging notices a switch-over that has made the server a replica whose log lacks what it replicates. That
// ends no connection.
func (l *link) checkStillLogging(ctx context.Context) error {
	now := *l.start.Server
	unlogged, err := now.ReplicatesUnlogged(ctx, l.control)
	if err != nil || !unlogged {
		return err
	}
	now.UnloggedReplica = true
	return setup.RefusalToResume(&now, nil, l.start.Checkpoint)
}
