package follow

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/catalog/catalogtest"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/review"
	"serac/replication/source/postgres/internal/wal"
)

const reviewedAt source.Position = "5"

// unchanged returns the review of a table that is as it was.
func unchanged() *review.Diff {
	table := fingerprint.New(catalogtest.Table(), catalog.Types{})
	return &review.Diff{
		TableDiff:  source.TableDiff{Table: source.Table{ID: table.ID(), Fingerprint: []byte("1")}},
		Transition: fingerprint.Transition{Before: table, Now: table},
		Former:     table,
	}
}

func following(diff *review.Diff) *Set {
	visibility := wal.Visibility{Next: 300}
	s := &Set{Review: review.Result{Position: reviewedAt, Tables: []*review.Diff{diff}, Visibility: visibility}}
	s.Follow([]source.Table{diff.Table})
	return s
}

func (s *Set) reviewWith(now review.Result) (map[int]json.RawMessage, error) {
	return s.reviewAgain(func([]source.Table, []*fingerprint.Table) (review.Result, error) { return now, nil })
}

func only(diff *review.Diff) review.Result { return review.Result{Tables: []*review.Diff{diff}} }

func TestTheReviewCoversTheBacklogThatItSaw(t *testing.T) {
	s := following(unchanged())
	s.NotePossibleDDL(299, "4")
	s.NotePossibleDDL(301, "6")
	require.True(t, s.reviewCovers(reviewedAt))
	require.False(t, s.reviewCovers("6"))
	s.NotePossibleDDL(300, "4")
	require.False(t, s.reviewCovers("4"))
	require.Equal(t, []uint32{299, 301, 300}, s.takePossibleDDL())
	require.Empty(t, s.takePossibleDDL())
}

func TestAnExpectedTruncateMustComeBeforeTheReview(t *testing.T) {
	diff := unchanged()
	diff.Truncate = fingerprint.ExpectedTruncate{XID: 200, Otherwise: "It was rewritten."}
	s := following(diff)
	require.NoError(t, s.checkTruncates("4"))
	stale := &source.Stale{Tables: []string{diff.Table.ID}, Reason: "It was rewritten.", Altered: true}
	require.Equal(t, stale, s.checkTruncates(reviewedAt))
	s.Tables[0].Observed.NoteTruncate(200, true)
	require.NoError(t, s.checkTruncates(reviewedAt))

	diff.Table.Uncopied = true
	require.NoError(t, following(diff).checkTruncates(reviewedAt))
}

func TestANewFingerprintIsReturnedOnce(t *testing.T) {
	s := following(unchanged())
	next := unchanged()
	next.Table.Fingerprint = []byte("2")
	for _, want := range []map[int]json.RawMessage{{0: []byte("2")}, {}} {
		updated, err := s.reviewWith(only(next))
		require.NoError(t, err)
		require.Equal(t, want, updated)
	}
}

func TestAnyChangeNeedsANewReview(t *testing.T) {
	for name, change := range map[string]func(*review.Result){
		"evolved": func(r *review.Result) { r.Tables[0].Outcome = source.Evolved },
		"unfit":   func(r *review.Result) { r.Tables[0].Unfit = &pgerror.Error{} },
		"joined":  func(r *review.Result) { r.Joined = r.Tables },
		"parents": func(r *review.Result) { r.Parents = []source.Parent{{}} },
	} {
		now := only(unchanged())
		change(&now)
		_, err := following(unchanged()).reviewWith(now)
		require.ErrorIs(t, err, source.ErrChanged, name)
	}
}

func TestATableThatIsLeftOutIsWatched(t *testing.T) {
	unreadable := unchanged()
	unreadable.Unreadable = &pgerror.Error{}
	s := &Set{Review: only(unreadable)}
	s.Follow(nil)
	_, err := s.reviewWith(only(unreadable))
	require.NoError(t, err)
	_, err = s.reviewWith(only(unchanged()))
	require.ErrorIs(t, err, source.ErrChanged)
}

func TestWhatCameAndWentShowsInTheObservations(t *testing.T) {
	const enum = 30000
	later := unchanged()
	later.Now.Enums[enum] = map[string]catalog.EnumLabel{"new": {Version: 200}}
	useLabel := func(label string, xid uint32) error {
		s := following(unchanged())
		s.Tables[0].Observed.LabelObserver(enum, &xid)([]byte(label))
		_, err := s.reviewWith(only(later))
		return err
	}
	require.NoError(t, useLabel("new", 201))
	require.ErrorContains(t, useLabel("new", 199), "was renamed")
	require.ErrorContains(t, useLabel("gone", 201), "was renamed")

	s := following(unchanged())
	s.Tables[0].Observed.NoteLeaf(7, 200)
	require.False(t, s.reviewCovers(reviewedAt))
	_, err := s.reviewWith(only(unchanged()))
	require.ErrorContains(t, err, "A partition came and went.")
}
