package mysql

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/statement"
)

// peekBytes of the log are read ahead even if the catalog shows no change. The statement that ended the last stream is the first of them.
const peekBytes = 1 << 20

// reviewed is a table on its way from one fingerprint to the next.
type reviewed struct {
	source.Reading
	*trail
	// now holds from the review's position on.
	now *fingerprint
}

func (t *reviewed) isEnding() bool { return t.Outcome >= source.Unpublished }

// Review implements source.Link. The catalog cannot be read as of a position. So after a change it reads the log up to
// beyond its reading of the catalog, until nothing has happened to the tables meanwhile.
func (l *link) Review(ctx context.Context, tables []source.Table) (result source.Review, err error) {
	trails, err := l.startTrails(ctx, tables)
	if err != nil {
		return result, err
	}
	ahead := &lookout{link: l, trails: trails}
	defer ahead.close()
	err = l.ask(func(conn *connection) (err error) {
		for settled := false; !settled && err == nil; {
			if settled, err = l.readPresent(ctx, conn, ahead); settled && err == nil {
				settled, err = l.awaitSuccessors(ctx, conn, trails)
			}
		}
		if err != nil {
			return err
		}
		return l.examineAll(ctx, conn, tables, trails)
	})
	result.Position = l.reviewedAt
	for i, t := range l.reviewed {
		if i < len(tables) {
			result.Tables = append(result.Tables, t.Reading)
		} else {
			result.Joined = append(result.Joined, t.Reading)
		}
	}
	return result, err
}

func (l *link) startTrails(ctx context.Context, tables []source.Table) (trails []*trail, err error) {
	stamps := map[binlog.Place]uint32{}
	for _, table := range tables {
		f, since := &fingerprint{}, l.from.Position
		if err := json.Unmarshal(table.Fingerprint, f); err != nil {
			return nil, err
		}
		if place := f.Described.Place; table.ID != "" && f.Described.Server == l.state.id && since < l.position(place) && !l.state.log.Before(place) {
			if _, known := stamps[place]; !known {
				stamps[place], err = l.server.stamp(ctx, l.state, place)
			}
			if _, gone := errors.AsType[*source.Gap](err); err != nil && !gone {
				return nil, err
			}
			if stamps[place] == f.Described.Stamp {
				since = l.position(place)
			}
		}
		t := newTrail(l.state, f, since)
		if table.ID == "" {
			t.supersede(since)
		}
		trails = append(trails, t)
	}
	return trails, nil
}

func (l *link) readPresent(ctx context.Context, conn *connection, ahead *lookout) (settled bool, err error) {
	before, err := conn.head(ctx)
	if err != nil {
		return false, err
	}
	if l.found, err = l.selection.survey(ctx, conn); err != nil {
		return false, err
	}
	after, err := conn.head(ctx)
	if l.reviewedAt = l.position(before); err != nil {
		return false, err
	}
	ahead.thorough = ahead.thorough || slices.ContainsFunc(ahead.trails, func(t *trail) bool {
		return !t.dropped && l.selection.has(t.before.Name) && !t.before.equals(l.found.catalog[t.last().name])
	})
	err = ahead.readTo(ctx, after)
	l.foreseen = ahead.reached
	return ahead.latest < l.reviewedAt, err
}

// lookout reads the log ahead of the stream, for the statements alone.
type lookout struct {
	*link
	trails []*trail
	dump   *dump
	// thorough is set once there is a change to explain.
	thorough bool
	bytes    int
	// reached is how far it has read, and latest the last statement that changed a table.
	reached, latest source.Position
}

func (o *lookout) close() {
	if o.dump != nil {
		o.dump.close()
	}
}

func (o *lookout) readTo(ctx context.Context, end binlog.Place) (err error) {
	if o.dump == nil && o.from.Position < o.position(end) {
		// By its place, the server need not search a file. But MariaDB's numbers may be out of order, so only it knows which come after.
		if known := o.course.gtids; o.course.place == (binlog.Place{}) || o.state.mariaDB {
			o.dump, err = o.server.openDump(ctx, o.state, binlog.Place{}, known)
		} else {
			o.dump, err = o.server.openDump(ctx, o.state, o.course.place, nil)
		}
	}
	if o.dump == nil {
		return err
	}
	err = o.server.read(ctx, o.dump, func() bool { return !o.dump.End.Before(end) }, o.visit)
	if o.reached = o.position(o.dump.End); err == errEnough { //nolint:errorlint // it is never wrapped
		o.reached, err = o.position(o.dump.Transaction.At), nil
	}
	return err
}

func (o *lookout) visit(event *binlog.Event) error {
	if len(event.Edits) > 0 && !o.course.includes(o.state, o.dump.Transaction.GTID) {
		at := o.position(o.dump.Transaction.At)
		for _, t := range o.trails {
			for _, edit := range event.Edits {
				name, dropped := t.last().name, t.dropped
				if t.follow(o.state, edit, at, event.Strict); name != t.last().name || dropped != t.dropped {
					t.vacated = o.dump.Transaction.Time.Unix()
				}
			}
			if t.last().after == at {
				o.thorough, o.latest = true, at
			}
		}
	}
	if o.bytes += len(event.Body); o.bytes > peekBytes && !o.thorough {
		return errEnough
	}
	return nil
}

// examineAll has a replica go with its name first, and with its table only if that name is free.
func (l *link) examineAll(ctx context.Context, conn *connection, tables []source.Table, trails []*trail) (err error) {
	names, taken := make([]statement.Name, len(tables)), map[statement.Name]bool{}
	for i, table := range tables {
		names[i] = l.state.key(statement.Name{Database: table.Schema, Table: table.Name})
		taken[names[i]] = l.found.catalog[names[i]] != nil
	}
	if err := l.reclaimNames(ctx, conn, trails, names, taken); err != nil {
		return err
	}
	for i := 0; i < len(tables) && err == nil; i++ {
		t := &reviewed{Reading: source.Reading{Table: tables[i]}, trail: trails[i], now: trails[i].before}
		l.reviewed, l.names = append(l.reviewed, t), append(l.names, names[i], t.last().name)
		switch own := t.last().name; {
		case l.found.catalog[names[i]] != nil:
			err = l.examine(t, names[i])
		case t.dropped:
			t.Outcome = source.Dropped
		case !l.selection.has(own):
			t.Outcome = source.Unpublished
		case taken[own]:
			t.Outcome = source.Superseding
		case l.found.catalog[own] != nil:
			taken[own], err = true, l.examine(t, own)
		default:
			err = l.examineUnseen(ctx, conn, t)
		}
	}
	for _, name := range l.found.sorted() {
		if !taken[name] && err == nil {
			t := &reviewed{trail: &trail{dropped: true, before: &fingerprint{ID: string(l.reviewedAt)}, stages: make([]stage, 1)}}
			l.reviewed, l.names, err = append(l.reviewed, t), append(l.names, name), l.examine(t, name)
		}
	}
	return err
}

// examine fills in what a published table is now.
func (l *link) examine(t *reviewed, name statement.Name) (err error) {
	d, keep, cascades := l.found.catalog[name], l.server.config.KeepDropped, l.state.followsCascade(l.found.probes[name])
	if t.now = t.arrive(l.state, d); t.now != nil {
		t.now.Cascades = cascades
		t.Outcome, t.Alteration = t.judge(t.now, keep)
	} else {
		t.now, t.Outcome = newFingerprint(d, t.before.ID), source.Rewritten
		t.now.Cascades = cascades
		if t.Alteration = cmp.Or(t.rewritten, "Its columns changed in a way that the log does not explain."); t.last().name != name {
			t.Alteration = "Another table has taken its name."
		}
	}
	if t.Outcome == source.Rewritten {
		t.trail = newTrail(l.state, t.now, l.reviewedAt)
	}
	t.Unfit, t.Unreadable = l.obstacles(d, l.found.probes[name])
	var retiring *fingerprint
	if keep {
		retiring = t.before
	}
	t.Table, err = t.now.describe(retiring)
	return err
}

func (l *link) obstacles(d *definition, p probed) (unfit, unreadable *pgerror.Error) {
	for _, finding := range l.server.inspectTable(l.state, d, p) {
		switch {
		case !finding.Refuses:
		case finding.Report.Code == pgerror.InsufficientPrivilege:
			unreadable = finding.Report
		default:
			unfit = finding.Report
		}
	}
	return unfit, unreadable
}

// examineUnseen is for a table that the log has not dropped and the catalog lacks. That hides what the account may not read.
func (l *link) examineUnseen(ctx context.Context, conn *connection, t *reviewed) error {
	p, err := conn.probe(ctx, t.last().name)
	if !p.unreadable {
		if t.Outcome = source.Dropped; t.before.Departed {
			t.Outcome = source.Unpublished
		}
		return err
	}
	if _, t.Unreadable = l.obstacles(&t.before.definition, p); !t.isCalm() {
		t.Outcome, t.Alteration, t.trail = source.Rewritten, "It was altered, and the account cannot see how.", newTrail(l.state, t.before, l.reviewedAt)
	}
	t.Table, err = t.before.describe(nil)
	return err
}
