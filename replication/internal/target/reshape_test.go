package target

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
)

func TestOnlyAColumnThatSeracMadeFollowsTheSourcesCollation(t *testing.T) {
	bare := row.PostgresType{Name: "text", OID: 25, Modifier: -1}
	english := bare
	swedish := bare
	declared := bare
	english.DefaultCollation = row.Collation{Provider: row.ICU, Locale: "en"}
	swedish.Collation = row.Collation{Name: "swedish", Provider: row.ICU, Locale: "sv"}
	declared.Declared = true
	columns := func(described row.PostgresType, id int) []row.Column {
		return []row.Column{{Name: "word", Type: row.Type{Kind: row.String}, Postgres: described, FieldID: id}}
	}
	for name, c := range map[string]struct {
		stored, before, now, want row.PostgresType
		hasConstraints            bool
	}{
		"a replica that records none": {stored: bare, before: bare, now: english, want: english},
		"a changed collation":         {stored: english, before: english, now: swedish, want: swedish},
		"a user's column":             {stored: declared, before: english, now: swedish, want: declared},
		"a user's older table":        {stored: bare, before: bare, now: english, want: bare, hasConstraints: true},
	} {
		to := &Target{Columns: columns(c.stored, 1), HasConstraints: c.hasConstraints}
		got := to.Columns
		to.Reshape = func(_ context.Context, next []row.Column, _ []int) (*Target, error) {
			got = next
			return nil, context.Canceled
		}
		_, _, err := Evolution{
			Before: source.Table{Columns: columns(c.before, 0), ColumnIDs: []int{1}},
			Now:    source.Table{Columns: columns(c.now, 0), ColumnIDs: []int{1}},
		}.Apply(t.Context(), to)
		require.Equal(t, c.want != c.stored, err != nil, name)
		assert.Equal(t, columns(c.want, 1), got, name)
	}
}
