package setup

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/catalog/catalogtest"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
)

func TestTableFindings(t *testing.T) {
	dropKey := func(t *Table) {
		t.Key = nil
		t.HasPrimaryKey = false
	}
	for name, c := range map[string]struct {
		change  func(*Table)
		refuses bool
		// fix is a pattern for that of the only finding, or "" for none.
		fix string
	}{
		"sound":       {change: func(*Table) {}},
		"no key":      {change: dropKey, fix: "^-- Choose a key"},
		"no identity": {change: func(t *Table) { t.Key = nil }, fix: "REPLICA IDENTITY DEFAULT; COMMIT;$"},
		"deferrable":  {change: func(t *Table) { t.Deferrable = true }, fix: "REPLICA IDENTITY FULL; COMMIT;$"},
		"no key, inserts only": {fix: "^-- Choose a key", change: func(t *Table) {
			dropKey(t)
			t.Routes[0].Actions = "it"
		}},
		"whole rows": {refuses: true, fix: "^-- Choose a key", change: func(t *Table) {
			dropKey(t)
			t.FullIdentity = true
		}},
		"list without the key": {
			change: func(t *Table) { t.Routes[0].Columns = []int{2} },
			fix:    `ADD TABLE ONLY "public"."t" \("id", "a"\); COMMIT;$`,
		},
		"generated": {
			change:  func(t *Table) { t.Attributes[1].Generated = "s" },
			refuses: true, fix: `^BEGIN; .* ADD TABLE ONLY "public"."t" \("id"\)`,
		},
		"generated, with other subscribers": {
			refuses: true,
			fix:     "^-- Give Serac a publication",
			change: func(t *Table) {
				t.Attributes[1].Generated = "s"
				t.SoleSubscriber = false
			},
		},
		"unreadable": {
			change:  func(t *Table) { t.Attributes[1].Readable = false },
			refuses: true, fix: `^GRANT SELECT ON "public"."t" TO "reader";$`,
		},
		"row security": {change: func(t *Table) { t.RowSecurity = true }, refuses: true, fix: "BYPASSRLS;$"},
	} {
		t.Run(name, func(t *testing.T) {
			table := Table{
				Relation:       catalogtest.Table("a"),
				Server:         client.Server{Major: 18, Role: "reader"},
				SoleSubscriber: true,
			}
			c.change(&table)
			table.Fingerprint = fingerprint.New(table.Relation, catalog.Types{})
			findings := table.Findings()
			if c.fix == "" {
				require.Empty(t, findings)
				return
			}
			require.Len(t, findings, 1)
			require.Equal(t, c.refuses, findings[0].Refuses)
			require.Regexp(t, c.fix, findings[0].Fix)
			needsSnapshot := table.Fingerprint.Key == nil || table.Fingerprint.Whole
			require.Equal(t, needsSnapshot && !c.refuses, strings.Contains(findings[0].Report.Detail, "one snapshot"))
		})
	}
}
