// Package stream turns the events of the binary log into the changes of a subscription's tables.
//
// One update goes from Plan.Run, which reads the dump, through Decoder.Visit to Decoder.decodeRows, which has a
// layout convert its rows and hands them to the sink. Nothing on that way allocates for a row.
//
// The stream cannot change a table's shape. It passes the statements that the review has accounted for, and ends with
// source.ErrChanged at any other that matters, so that a new review starts there.
package stream

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/checkpoint"
	"serac/replication/source/mysql/internal/dump"
	"serac/replication/source/mysql/internal/history"
	"serac/replication/source/mysql/internal/review"
)

// Table is a reviewed table whose changes are wanted.
type Table struct {
	*review.Table
	// Shape has the columns in which its changes come, and Index is its number in them.
	Shape source.Table
	Index int
	// Only the transactions at from or later, and before to, count.
	from, to source.Position
	// Those between these two are given as well as they can be. See doubt.go.
	doubtFrom, doubtTo source.Position
}

// versionAt returns the table as the transaction at a position found it, or nil if that transaction does not count.
func (t *Table) versionAt(at source.Position) *history.Version {
	if at < t.from || at >= t.to {
		return nil
	}
	return t.History.At(at)
}

// Plan says what a link streams and copies. That does not change once it is made.
type Plan struct {
	Start     *checkpoint.ResumePoint
	Config    source.Config
	Tables    []*Table
	review    *review.Review
	creations *creations
}

// NewPlan works out between which positions each table is streamed. The tables are those given to source.Link.Follow.
func NewPlan(
	start *checkpoint.ResumePoint, config source.Config, reviewed *review.Review, tables []source.Table,
) *Plan {
	byID := map[string]*review.Table{}
	for _, t := range reviewed.Tables {
		byID[t.Diff.Table.ID] = t
	}
	p := &Plan{Start: start, Config: config, review: reviewed, creations: newCreations()}
	for i, shape := range tables {
		t := &Table{Table: byID[shape.ID], Shape: shape, Index: i, to: source.Present}
		if shape.Uncopied {
			t.History = history.New(start.Server, t.Now, shape.Since)
		} else if t.IsLeaving() {
			t.to = min(t.History.Until, reviewed.Position, firstColumnChange(t.History))
		}
		// A later position can only be one in the log of another server.
		since := max(min(shape.Since, reviewed.Position), start.Checkpoint.Position)
		t.from = max(t.History.Since, since)
		if shape.InDoubt {
			t.doubtFrom = since
			t.doubtTo = reviewed.Position
			t.from = reviewed.Position
		}
		p.Tables = append(p.Tables, t)
	}
	return p
}

// firstColumnChange is where a leaving table must stop at the latest, since its replica keeps the columns that it has.
func firstColumnChange(h *history.History) source.Position {
	for _, version := range h.Versions {
		if !slices.Equal(version.Columns, h.Versions[0].Columns) {
			return version.After
		}
	}
	return source.Present
}

// Departures returns, by table, the fingerprints to save with the last batch of the tables that were renamed out of the
// publications. Once the checkpoint has passed the rename, nothing else would tell them from dropped tables.
func (p *Plan) Departures() (fingerprints map[int]json.RawMessage, err error) {
	fingerprints = map[int]json.RawMessage{}
	for _, t := range p.Tables {
		if t.Diff.Outcome != source.Unpublished || !t.History.IsRenamed() {
			continue
		}
		departed := *t.History.Before
		departed.Departed = true
		if fingerprints[t.Index], err = json.Marshal(departed); err != nil {
			return nil, err
		}
	}
	return fingerprints, nil
}

// Run streams a dump that was opened at the plan's start, until that or the sink fails.
func (p *Plan) Run(ctx context.Context, log *dump.Dump, tracker *checkpoint.Tracker, sink source.Sink) error {
	d := p.newDecoder(ctx, p.Tables, sink, endStream)
	defer d.Close()
	d.skip = p.Config.Skip
	d.localOnly = p.Config.LocalOnly
	d.tracker = tracker
	// No table takes changes from before the checkpoint, so this only finds the prepared XA transactions.
	if p.Start.Prepared != nil {
		if err := dump.Scan(ctx, p.Start.Server, *p.Start.Prepared, p.Start.At, d.Visit); err != nil {
			return err
		}
	}
	var reached binlog.Coordinates
	betweenTransactions := func() (done bool) {
		// Between two files a position would lack its file's time, and so could not be a checkpoint.
		if log.FileCreated == 0 {
			return false
		}
		if reached.File != log.End.File {
			tracker.AddFile(log.End.File, log.FileCreated, reached)
		}
		reached = log.End
		sink.Reach(p.Start.Position(reached))
		return false
	}
	return log.Read(ctx, betweenTransactions, func(event *binlog.Event) error {
		if event.Begins {
			if err := tracker.AddTransaction(&log.Transaction); err != nil {
				return err
			}
		}
		return d.Visit(log.Reader, event)
	})
}

// endStream is the stream's FaultHandler.
func endStream(tables []*Table, err error) error {
	if stale, ok := errors.AsType[*source.Stale](err); ok {
		for _, t := range tables {
			stale.Tables = append(stale.Tables, t.Shape.ID)
		}
	}
	return err
}
