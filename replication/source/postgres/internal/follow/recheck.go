package follow

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/review"
	"serac/replication/source/postgres/internal/setup"
)

// Recheck makes sure that the stream up to a position accounts for all rows of the tables, and returns the fingerprints
// that need saving. It reads the catalogs as they are now, which is at or ahead of the stream.
func (s *Set) Recheck(
	ctx context.Context, control *client.Shared, config source.Config, upTo source.Position,
) (map[int]json.RawMessage, error) {
	if err := s.checkTruncates(upTo); err != nil {
		return nil, err
	}
	if s.reviewCovers(upTo) {
		return nil, nil
	}
	var updated map[int]json.RawMessage
	err := control.Use(ctx, func(ctx context.Context, conn *client.Conn) error {
		err := awaitVisible(ctx, conn, s.takePossibleDDL())
		if err != nil {
			return err
		}
		updated, err = s.reviewAgain(func(tables []source.Table, before []*fingerprint.Table) (review.Result, error) {
			return review.Read(ctx, conn, config, tables, before)
		})
		return err
	})
	return updated, err
}

// checkTruncates fails if the stream has got to the review's position without a TRUNCATE that the review expected.
func (s *Set) checkTruncates(upTo source.Position) error {
	if upTo < s.Review.Position || upTo == source.Present {
		return nil
	}
	for _, t := range s.Tables {
		if t.Truncate.XID != 0 && !t.Observed.truncated.Load() {
			return t.ErrAltered(t.Truncate.Otherwise)
		}
	}
	return nil
}

// reviewCovers reports whether the review itself accounts for the stream up to a position. So a backlog is committed
// even while its tables go on changing.
func (s *Set) reviewCovers(upTo source.Position) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return upTo <= s.Review.Position && !s.reviewMissedDDL && !slices.ContainsFunc(s.Tables, func(t *Table) bool {
		seen := t.Observed.peek()
		hasDoubt := cmp.Or(seen.unexplained(t.Before, t.Now), seen.suspicion(t.Now)) != ""
		return !t.ending && (hasDoubt || len(seen.writers) > 0)
	})
}

// readReview compares tables, and their fingerprints, with the catalogs.
type readReview func([]source.Table, []*fingerprint.Table) (review.Result, error)

func (s *Set) reviewAgain(read readReview) (map[int]json.RawMessage, error) {
	// The observations are taken first, so that the catalogs are newer than all of them.
	var indexes []int
	var seen []observed
	var earlier []*review.Diff
	for i, t := range s.Tables {
		if !t.ending {
			indexes = append(indexes, i)
			seen = append(seen, t.Observed.peek())
			earlier = append(earlier, t.checked)
		}
	}
	var tables []source.Table
	var fingerprints []*fingerprint.Table
	for _, diff := range slices.Concat(earlier, s.watched) {
		tables = append(tables, diff.Table)
		fingerprints = append(fingerprints, diff.Now)
	}
	now, err := read(tables, fingerprints)
	if err != nil {
		return nil, err
	}
	sameWatched := slices.EqualFunc(s.watched, now.Tables[len(earlier):], haveSameObstacles)
	if len(now.Joined) > 0 || !sameWatched || !reflect.DeepEqual(now.Parents, s.Review.Parents) {
		return nil, source.ErrChanged
	}

	updated := map[int]json.RawMessage{}
	for n, i := range indexes {
		table := s.Tables[i]
		next := now.Tables[n]
		if err := table.accept(next, seen[n]); err != nil {
			return nil, err
		}
		if !bytes.Equal(next.Table.Fingerprint, table.checked.Table.Fingerprint) {
			updated[i] = next.Table.Fingerprint
		}
		table.checked = next
	}
	return updated, nil
}

// accept makes sure that a new reading has found no change, and explains what the stream had shown before it.
func (t *Table) accept(next *review.Diff, seen observed) error {
	wasTruncated := next.SameIfTruncatedBy != 0 && next.SameIfTruncatedBy == t.Observed.lastTruncate.Load()
	if next.Outcome != source.Same && !wasTruncated || next.Unfit != nil {
		return source.ErrChanged
	}
	// Only the first reading that has a leaf asks whether it is empty, and the stream may get to it later.
	for oid, p := range next.Now.Partitions {
		if t.checked.Now.Partitions[oid].Empty {
			p.Empty = true
			next.Now.Partitions[oid] = p
		}
	}
	if reason := seen.unexplained(t.Before, next.Now); reason != "" {
		return t.ErrAltered(reason)
	}
	t.Observed.forget(seen)
	// A new review would not see what the stream has shown. So this is saved, and the next recheck asks for one.
	next.Now.Suspicion = seen.suspicion(next.Now)
	next.Now.OpenWriters = append(next.Now.OpenWriters, seen.writers...)
	if next.Now.Suspicion == "" && len(seen.writers) == 0 {
		return nil
	}
	var err error
	next.Table.Fingerprint, err = json.Marshal(next.Now)
	return err
}

// haveSameObstacles reports whether a table that is not streamed is still kept out for the same reasons.
func haveSameObstacles(before, now *review.Diff) bool {
	same := func(a, b *pgerror.Error) bool { return a == b || a != nil && b != nil && *a == *b }
	sameOutcome := before.Outcome == now.Outcome || !before.IsEnding() && !now.IsEnding()
	return sameOutcome && same(before.Unfit, now.Unfit) && same(before.Unreadable, now.Unreadable)
}

// alteringQuery tells whether any of some transactions still holds the lock that ALTER TABLE takes.
const alteringQuery = `WITH held AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
	SELECT to_json(EXISTS (SELECT FROM held own JOIN held other USING (virtualtransaction)
		WHERE own.transactionid::text::oid = ANY (%s) AND other.mode = 'AccessExclusiveLock'))`

// awaitVisible waits until other sessions see the DDL of some streamed transactions. A commit is streamed as soon as
// it is in the WAL, but shows in the catalogs only when its synchronous standbys have it too.
func awaitVisible(ctx context.Context, conn *client.Conn, xids []uint32) error {
	if len(xids) == 0 {
		return nil
	}
	for {
		var altering bool
		err := conn.Query(ctx, &altering, fmt.Sprintf(alteringQuery, quote.OIDs(xids)))
		if err != nil || !altering {
			return err
		}
		time.Sleep(client.PollPeriod)
		// If Serac were the standby that the commit waits for, neither wait would end.
		if err := setup.CheckNotSynchronous(ctx, conn); err != nil {
			return err
		}
	}
}
