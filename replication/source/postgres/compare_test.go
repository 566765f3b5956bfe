package postgres

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
)

func TestAFingerprintWithoutCollationsAndLabelsEvolvesUnaltered(t *testing.T) {
	const stored = `{"oid": 20000, "slots": 1, "columns": [{"number": 1, "name": "s", "type": 20001, "modifier": -1,
		"shown": {"name": "public.status", "oid": 0, "modifier": -1}}]}`
	var before, now fingerprint
	require.NoError(t, json.Unmarshal([]byte(stored), &before))
	require.NoError(t, json.Unmarshal([]byte(stored), &now))
	require.Equal(t, source.Same, before.judge(&now).outcome)

	shown := &now.Columns[0].Shown
	shown.Base = shown.Name
	shown.Labels = row.NewLabels([]string{"new", "paid"})
	shown.DefaultCollation = row.Collation{Provider: row.ICU, Locale: "en-US"}
	verdict := before.judge(&now)
	assert.Equal(t, source.Evolved, verdict.outcome)
	assert.Empty(t, verdict.alteration)
}
