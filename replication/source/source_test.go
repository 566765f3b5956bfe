package source

import (
	"encoding/json"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/row"
)

func TestASourceNeedsNoOptionalInterface(t *testing.T) {
	var from struct{ Source }
	var link struct{ Link }
	require.NoError(t, Drop(t.Context(), from, "", nil))
	_, err := Attach(t.Context(), from, Checkpoint{}, false)
	require.Equal(t, pgerror.FeatureNotSupported, pgerror.From(err, "").Code)
	fingerprints, err := Recheck(t.Context(), link, Present)
	require.NoError(t, err)
	require.Empty(t, fingerprints)
	require.Empty(t, InstanceOf(link))
	require.NotPanics(t, func() {
		FeedbackOf(link).Acknowledge(Present)
		FeedbackOf(link).RequestPosition()
	})
}

func TestOnlyErrorsAboutTablesNeedAReview(t *testing.T) {
	for cause, wanted := range map[error]bool{ErrChanged: true, &Stale{}: true, ErrNeedsText: false, io.EOF: false} {
		require.Equal(t, wanted, NeedsReview(fmt.Errorf("in a batch: %w", cause)), cause)
	}
}

func TestNoNameCanEndTheCommentOfAdvice(t *testing.T) {
	require.Equal(t, "-- Mend a  b.", Advice("Mend %s.", "a\r\nb"))
}

func TestWithoutRetiredKeepsTheFirstColumns(t *testing.T) {
	table := Table{Columns: []row.Column{{Name: "live"}, {Name: "dropped"}}, ColumnIDs: []int{3, 1}, Retired: 1}
	require.Equal(t, Table{Columns: []row.Column{{Name: "live"}}, ColumnIDs: []int{3}}, table.WithoutRetired())
}

func TestATableIsStoredWithoutWhatConcernsOneLink(t *testing.T) {
	stored, err := json.Marshal(Table{
		ID: "7", Schema: "s", Name: "t", ColumnIDs: []int{1}, Identity: Identity{Key: []int{0}, Whole: true},
		Partial: true, Since: "1", Fingerprint: []byte("{}"), Uncopied: true, InDoubt: true,
	})
	require.NoError(t, err)
	require.JSONEq(t, `{"id": "7", "schema": "s", "name": "t", "columns": null, "column_ids": [1], "key": [0],
		"whole": true, "partial": true, "since": "1", "fingerprint": {}}`, string(stored))
}
