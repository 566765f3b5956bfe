package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// followed is a table that the link streams.
type followed struct {
	*reviewed
	// until is where its changes end. partsFor is nil unless they end for a migration.
	since, until source.Position
	partsFor     *migration
	seen         sightings
	// checked is the table as Recheck last saw it.
	checked reviewed
}

func (t *followed) stale(reason string) error {
	return &source.Stale{Tables: []string{t.now.id()}, Reason: reason}
}

func (t *followed) altered(reason string) error {
	return &source.Stale{Tables: []string{t.now.id()}, Reason: reason, Altered: true}
}

// Follow implements source.Link.
func (l *link) Follow(tables []source.Table) {
	byID := map[string]*reviewed{}
	for _, t := range slices.Concat(l.review.tables, l.review.joined) {
		// A table that is ending may be the same as one that goes on under another name.
		if byID[t.Table.ID] == nil || !t.isEnding() {
			byID[t.Table.ID] = t
		}
	}
	for _, table := range tables {
		t := byID[table.ID]
		// What it has become is only watched.
		if table.Until != "" {
			l.tables = append(l.tables, t.parting(table))
			continue
		}
		if delete(byID, table.ID); table.Uncopied || table.Since >= l.reviewedAt {
			t.before, t.truncatedBy = t.now, 0
		}
		until := source.Present
		if t.isEnding() {
			until = l.reviewedAt
		}
		l.tables = append(l.tables, &followed{reviewed: t, since: table.Since, until: until, checked: *t})
	}
	for _, t := range byID {
		if t.Outcome <= source.Unpublished {
			l.watched = append(l.watched, t)
		}
	}
}

// suspect notes a transaction that may have altered a table, since it described one anew.
func (l *link) suspect(xid uint32, at source.Position) {
	l.suspectsMu.Lock()
	defer l.suspectsMu.Unlock()
	if last := len(l.suspects) - 1; last < 0 || l.suspects[last] != xid {
		l.suspects = append(l.suspects, xid)
	}
	l.doubted = l.doubted || at < l.reviewedAt && !l.review.snapshot.sees(xid)
}

// isVouchedFor reports whether the review itself covers the stream up to a position. So a backlog is committed
// even while its tables go on changing.
func (l *link) isVouchedFor(upTo source.Position) bool {
	l.suspectsMu.Lock()
	defer l.suspectsMu.Unlock()
	return upTo <= l.reviewedAt && !l.doubted && !slices.ContainsFunc(l.tables, func(t *followed) bool {
		return !t.isEnding() && t.seen.peek().unknownTo(t.before, t.now) != ""
	})
}

// Recheck implements source.Link. It reads the catalogs as they are now, which is at or ahead of the stream.
func (l *link) Recheck(ctx context.Context, upTo source.Position) (updated map[int]json.RawMessage, err error) {
	for _, t := range l.tables {
		if t.seen.note(func() {
			if t.truncatedBy != 0 && !t.seen.truncated && upTo >= l.reviewedAt && upTo != source.Present {
				err = t.altered(t.doubt)
			}
		}); err != nil {
			return nil, err
		}
	}
	if l.isVouchedFor(upTo) {
		return nil, nil
	}
	err = l.ask(ctx, func(ctx context.Context, conn *connection) (err error) {
		if err = l.awaitSuspects(ctx, conn); err == nil {
			updated, err = l.reread(ctx, conn)
		}
		return err
	})
	return updated, err
}

func (l *link) reread(ctx context.Context, conn *connection) (map[int]json.RawMessage, error) {
	var indexes []int
	var seen []sighted
	var earlier []*reviewed
	for i, t := range l.tables {
		if !t.isEnding() {
			indexes, seen, earlier = append(indexes, i), append(seen, t.seen.peek()), append(earlier, &t.checked)
		}
	}
	var tables []source.Table
	var fingerprints []*fingerprint
	for _, t := range slices.Concat(earlier, l.watched) {
		tables, fingerprints = append(tables, t.Table), append(fingerprints, t.now)
	}
	now, err := l.readReview(ctx, conn, tables, fingerprints)
	if err != nil {
		return nil, err
	}
	if len(now.joined) > 0 || !slices.EqualFunc(l.watched, now.tables[len(earlier):], hasSameObstacles) {
		return nil, source.ErrChanged
	}
	if !reflect.DeepEqual(now.parents, l.review.parents) {
		return nil, source.ErrChanged
	}
	updated := map[int]json.RawMessage{}
	for n, i := range indexes {
		t, next := l.tables[i], now.tables[n]
		if next.Outcome != source.Same || next.Unfit != nil {
			return nil, source.ErrChanged
		}
		if unknown := seen[n].unknownTo(t.before, next.now); unknown != "" {
			return nil, t.altered(unknown)
		}
		if t.seen.forget(seen[n]); !bytes.Equal(next.Table.Fingerprint, t.checked.Table.Fingerprint) {
			updated[i] = next.Table.Fingerprint
		}
		t.checked = *next
	}
	return updated, nil
}

func hasSameObstacles(before, now *reviewed) bool {
	same := func(a, b *pgerror.Error) bool { return a == b || a != nil && b != nil && *a == *b }
	return (before.Outcome == now.Outcome || !before.isEnding() && !now.isEnding()) && same(before.Unfit, now.Unfit) && same(before.Unreadable, now.Unreadable)
}

// awaitSuspects waits until other sessions see what was streamed. A commit is streamed as soon as it is
// in the WAL, but shows in the catalogs only when its synchronous standbys have it too.
func (l *link) awaitSuspects(ctx context.Context, conn *connection) error {
	l.suspectsMu.Lock()
	xids := l.suspects
	l.suspects = nil
	l.suspectsMu.Unlock()
	for altering := len(xids) > 0; altering; {
		err := conn.query(ctx, &altering, fmt.Sprintf(`WITH held AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
			SELECT to_json(EXISTS (SELECT FROM held own JOIN held other USING (virtualtransaction)
				WHERE own.transactionid::text::oid = ANY (%s) AND other.mode = 'AccessExclusiveLock'))`, oidArray(xids)))
		if err == nil && altering {
			time.Sleep(visibilityPeriod)
			err = checkNotSynchronous(ctx, conn)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
