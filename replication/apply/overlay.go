package apply

import (
	"bufio"
	"context"
	"io"

	"serac/iceberg"
	"serac/replication/internal/fold"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// lookAheadBytes of the log are read at a time.
const lookAheadBytes = 1 << 20

// overlay plays the log that a session has not applied into shadows of its tables.
type overlay struct {
	session *Session
	played  mark
	slice   slice
	// shadows are by the session's table, for those that differ from their last commit.
	shadows map[*table]*shadow
	files   *localFiles
	view    *View
}

// shadow is a table whose replica is a fork.
type shadow struct {
	table
	fork *fold.Fork
	// shown is what the last view has of it.
	shown *iceberg.Overlay
}

// shown lists the tables that a view has.
func (s *Session) shown() (all []*table) {
	for _, t := range s.tables {
		if t.held != nil {
			continue
		}
		if all = append(all, t); t.log != nil {
			all = append(all, t.log.table)
		}
	}
	return all
}

func newOverlay(s *Session) (*overlay, error) {
	for _, t := range s.shown() {
		if t.writes == 0 {
			continue
		}
		if err := t.replica.Lend(); err != nil {
			return nil, t.explain(err)
		}
	}
	return &overlay{session: s, played: mark{offset: s.applied}, shadows: map[*table]*shadow{}, files: newLocalFiles(s.Host.Scratch())}, nil
}

func (o *overlay) shadowOf(ctx context.Context, t *table) (*shadow, error) {
	if known := o.shadows[t]; known != nil {
		return known, nil
	}
	fork, err := t.replica.Fork(ctx, o.files.warehouse)
	if err != nil {
		return nil, err
	}
	made := &shadow{fork: fork, table: table{
		Plan: t.Plan, replica: fork.Replica, mapper: target.Mapper{Mapping: t.mapper.Mapping}, writes: t.writes, authorize: t.authorize,
	}}
	if o.shadows[t] = made; t.log != nil {
		log, err := o.shadowOf(ctx, t.log.table)
		if err != nil {
			return nil, err
		}
		made.log = &changeLog{table: &log.table, encoder: t.log.encoder, last: t.log.last, retired: t.log.retired}
	}
	return made, nil
}

// advance makes the view of a later point in the log.
func (o *overlay) advance(ctx context.Context, to mark) error {
	if err := o.play(ctx, to.offset); err != nil {
		return err
	}
	view := o.files.newView()
	for _, t := range o.session.shown() {
		if err := o.show(ctx, view, t); err != nil {
			view.Release()
			return err
		}
	}
	o.slice.release()
	o.view.Release()
	o.view, o.played = view, to
	return nil
}

func (o *overlay) play(ctx context.Context, end int64) error {
	s, offset := o.session, o.played.offset
	log := bufio.NewReaderSize(io.NewSectionReader(s.receiver.log, offset-s.applied, end-offset), int(min(end-offset, lookAheadBytes)))
	for in := (transaction{}); offset < end; {
		change, err := o.slice.read(log)
		switch {
		case err != nil:
		case change.Operation == begin:
			in = transactionOf(change)
		// A side table might have to be made in the warehouse.
		case s.tables[change.Table].held == nil && change.Operation != source.Adjusted:
			var to *shadow
			if to, err = o.shadowOf(ctx, s.tables[change.Table]); err == nil {
				err = o.slice.add(ctx, &to.table, in, change)
			}
		}
		if offset += recordBytes(change); err == nil && (o.slice.full() || offset == end) {
			err = o.slice.apply(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// show adds a table to a view.
func (o *overlay) show(ctx context.Context, view *View, t *table) error {
	shown := LiveTable{Table: t.replica.Table(), Heap: t.replica.Heap()}
	if t.writes != 0 || o.shadows[t] != nil {
		own, err := o.shadowOf(ctx, t)
		if err == nil && own.writes != 0 {
			if err = own.checkPrivileges(ctx, own.writes); err == nil {
				own.shown, err = own.fork.Overlay(ctx)
			}
			own.writes = 0
		}
		if err != nil {
			return err
		}
		shown.Overlay = own.shown
	}
	view.add(t.Target, shown)
	return nil
}

func (o *overlay) close(ctx context.Context) {
	for _, own := range o.shadows {
		own.fork.Close(ctx)
	}
	o.view.Release()
}
