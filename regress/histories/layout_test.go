package histories

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"serac/regress/harness"
)

// relayout gives each replica another layout, with a chance of one in the given number. It has its own generator, so
// that a seed gives the source the same history with layouts and without.
func (h *postgresHistory) relayout(chance int) {
	if h.layoutRandom == nil {
		return
	}
	for table := range strings.Lines(h.OnSerac("SELECT table_name FROM serac.tables ORDER BY 1")) {
		if h.layoutRandom.IntN(chance) > 0 {
			continue
		}
		table = strings.TrimSpace(table)
		columns := strings.Split(h.OnSerac(`SELECT column_name || ' ' || data_type FROM information_schema.columns
			WHERE table_name = '`+table+"' ORDER BY ordinal_position"), "\n")
		sql := fmt.Sprintf("ALTER TABLE %s SET (partition_by = '%s', sort_by = '%s')",
			table, h.terms(columns, ""), h.terms(columns, " DESC"))
		h.Script = append(h.Script, "-- on Serac: "+sql)
		if _, err := harness.Try(h.Serac.URL(), sql); err != nil {
			// The subscription may have changed the table meanwhile, and not every term applies.
			report := &pgconn.PgError{}
			require.ErrorAs(h.T, err, &report)
			require.Contains(h.T, []string{"42P01", "42703", "42804", "22023", "0A000"}, report.Code, report.Message)
			h.Script = append(h.Script, "  -- "+report.Message)
		}
	}
}

// terms picks terms for a layout, from columns given as name and type.
// The keys and texts have too many values to be partitions by themselves.
func (h *postgresHistory) terms(columns []string, firstSuffix string) string {
	var terms []string
	for _, i := range h.layoutRandom.Perm(len(columns))[:min(len(columns), h.layoutRandom.IntN(3))] {
		name, kind, _ := strings.Cut(columns[i], " ")
		choices := []string{"#"}
		switch {
		case kind == "ARRAY" || kind == "":
			continue
		case kind == "text" || kind == "bytea" || name == "j":
			choices = []string{"bucket(2, #)", "bucket(3, #)", "truncate(1, #)"}
			if name == "j" {
				choices = choices[:2]
			}
		case name == "k":
			choices = []string{"bucket(3, #)", "truncate(2000, #)"}
		case kind == "date" || strings.HasPrefix(kind, "timestamp"):
			choices = append(choices, "year(#)", "month(#)", "day(#)", "hour(#)", "bucket(2, #)")
		case strings.Contains(kind, "int") || kind == "numeric":
			choices = append(choices, "bucket(2, #)", "truncate(10, #)")
		}
		terms, firstSuffix = append(terms,
			strings.ReplaceAll(choices[h.layoutRandom.IntN(len(choices))], "#", name)+firstSuffix), ""
	}
	return strings.Join(terms, ", ")
}
