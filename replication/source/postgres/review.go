package postgres

import (
	"context"
	"slices"
	"time"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// reviewed is a table on its way from one fingerprint to the next.
type reviewed struct {
	source.TableDiff
	// before holds at the start of the stream, and now from the review's position on.
	before, now *fingerprint
	// retired are the dropped columns whose values are still wanted.
	retired []column
	excuse
	// migration is nil unless the table is Separable.
	migration *migration
}

// isEnding reports whether the table is only streamed up to the review's position.
func (t *reviewed) isEnding() bool { return t.Outcome >= source.Unpublished }

// review is one reading of the catalogs, held against earlier fingerprints.
type review struct {
	tables, joined []*reviewed
	parents        []source.Parent
	snapshot       xidSnapshot
}

func (r review) isCalm() bool {
	return !slices.ContainsFunc(r.tables, func(t *reviewed) bool { return t.Outcome != source.Same })
}

// isLike reports whether two reviews of the same tables have nothing between them that matters.
func (r review) isLike(later review) bool {
	return slices.EqualFunc(r.tables, later.tables, func(a, b *reviewed) bool {
		return a.Outcome == b.Outcome && a.now.OID == b.now.OID && a.now.judge(b.now).outcome == source.Same
	})
}

// Review implements source.Link. The catalogs cannot be read as of a position, so after a change it reads them
// on both sides of one, until the two agree.
func (l *link) Review(ctx context.Context, tables []source.Table) (result source.Review, err error) {
	before, err := fingerprintsOf(tables)
	if err != nil {
		return result, err
	}
	err = l.ask(ctx, func(ctx context.Context, conn *connection) (err error) {
		if l.reviewedAt, err = conn.position(ctx, flushedLSN); err != nil {
			return err
		}
		l.review, err = l.readReview(ctx, conn, tables, before)
		for settled := l.review.isCalm(); !settled && err == nil; {
			earlier := l.review
			if l.reviewedAt, err = awaitFlush(ctx, conn); err == nil {
				l.review, err = l.readReview(ctx, conn, tables, before)
			}
			settled = earlier.isLike(l.review)
		}
		return err
	})
	result.Position = l.reviewedAt
	result.Parents = l.review.parents
	for _, t := range l.review.tables {
		result.Tables = append(result.Tables, t.TableDiff)
	}
	for _, t := range l.review.joined {
		result.Joined = append(result.Joined, t.TableDiff)
	}
	return result, err
}

// awaitFlush returns a position that can be streamed, and that includes every commit that could be seen at the call.
// An asynchronous commit is flushed within three rounds of the WAL writer; other WAL may not be for long.
func awaitFlush(ctx context.Context, conn *connection) (flushed source.Position, err error) {
	var roundMilliseconds int64
	if err := conn.query(ctx, &roundMilliseconds, "SELECT setting FROM pg_settings WHERE name = 'wal_writer_delay'"); err != nil {
		return "", err
	}
	written, err := conn.position(ctx, writtenLSN)
	for deadline := time.Now().Add(3 * time.Duration(roundMilliseconds) * time.Millisecond); err == nil; time.Sleep(visibilityPeriod) {
		if flushed, err = conn.position(ctx, flushedLSN); flushed >= written || time.Now().After(deadline) {
			break
		}
	}
	return flushed, err
}

func (l *link) readReview(ctx context.Context, conn *connection, tables []source.Table, before []*fingerprint) (result review, err error) {
	// The tables themselves may no longer be among the candidates.
	read, err := l.publisher.readCatalogs(ctx, conn, selectOIDs(oidsOf(before))+" UNION "+l.publisher.candidates(conn))
	if err != nil {
		return result, err
	}
	if err := markEmptyPartitions(ctx, conn, before, read.relations); err != nil {
		return result, err
	}
	if result.parents, err = readParents(ctx, conn, read); err != nil {
		return result, err
	}
	byOID, byName := map[uint32]*relation{}, map[[2]string]*relation{}
	for i := range read.relations {
		r := &read.relations[i]
		if byOID[r.OID] = r; len(r.Places) > 0 {
			byName[[2]string{r.Schema, r.Name}] = r
		}
	}
	// A replica goes with its name first, and with its table only if that name is free.
	taken := map[*relation]bool{}
	for _, table := range tables {
		taken[byName[[2]string{table.Schema, table.Name}]] = true
	}
	for i := 0; i < len(tables) && err == nil; i++ {
		t := &reviewed{TableDiff: source.TableDiff{Table: tables[i]}, before: before[i], now: before[i]}
		switch named, own := byName[[2]string{tables[i].Schema, tables[i].Name}], byOID[before[i].OID]; {
		case named != nil:
			err = l.examine(t, *named, read.types)
		case own == nil:
			t.Outcome = source.Dropped
		case len(own.Places) == 0:
			t.Outcome = source.Unpublished
		case taken[own]:
			t.Outcome = source.Superseding
		default:
			taken[own], err = true, l.examine(t, *own, read.types)
		}
		result.tables = append(result.tables, t)
	}
	for i := 0; i < len(read.relations) && err == nil; i++ {
		if r := &read.relations[i]; !taken[r] && len(r.Places) > 0 {
			t := &reviewed{}
			result.joined, err = append(result.joined, t), l.examine(t, *r, read.types)
		}
	}
	result.snapshot = read.snapshot
	return result, err
}

// examine fills in what a published table is now.
func (l *link) examine(t *reviewed, r relation, types typeCatalog) (err error) {
	t.now = newFingerprint(r, types)
	v := verdict{outcome: source.Rewritten, alteration: "Another table has taken its name."}
	switch {
	case t.before == nil || t.before.OID != r.OID:
	case len(t.now.Columns) == 0:
		v.alteration = "It has lost its last column."
	default:
		v, t.migration = t.before.judge(t.now), t.before.migrationTo(t.now)
		t.Separable = t.migration != nil
	}
	if t.Outcome, t.Alteration, t.excuse = v.outcome, v.alteration, v.excuse; t.Outcome == source.Rewritten {
		t.before = t.now
	}
	if l.publisher.config.KeepDropped {
		t.retired = t.now.added(t.before)
	}
	for _, finding := range l.publisher.inspectTable(r, t.now, l.server) {
		switch {
		case !finding.Refuses && !finding.LeavesOut:
		case finding.Report.Code == pgerror.InsufficientPrivilege:
			t.Unreadable = finding.Report
		default:
			t.Unfit = finding.Report
		}
	}
	t.Table, err = t.now.describe(t.retired)
	return err
}
