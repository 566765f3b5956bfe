package setup

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/mysqltest"
)

func describe(t *testing.T, fake *mysqltest.Server, config source.Config) (listing source.Listing, messages []string) {
	server, conn := fake.Open()
	listing, err := Describe(t.Context(), server, conn, config)
	require.NoError(t, err)
	for _, finding := range listing.Findings {
		messages = append(messages, finding.Report.Message)
	}
	return listing, messages
}

func TestAGoodServerHasNoFindings(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.Define("t", "id", "v")
	listing, messages := describe(t, fake, fake.Config())
	require.Empty(t, messages)
	require.Equal(t, []string{"shop"}, listing.Publications)
	require.Equal(t, "shop.t", listing.Tables[0].Label())
}

func TestATableWithoutAKeyIsNotedAndNotRefused(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.Define("t", "id")
	fake.Answer("information_schema.STATISTICS")
	fake.Answer("SHOW GRANTS", []string{"GRANT ALL PRIVILEGES ON *.* TO serac"})
	config := fake.Config()
	config.WholeRows = true
	listing, messages := describe(t, fake, config)
	require.Len(t, messages, 1)
	require.Contains(t, messages[0], "one snapshot")
	require.False(t, listing.Findings[0].Fatal || listing.Findings[0].Refuses)
}

func TestAllFaultsAreListedAtOnce(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.Set("binlog_format", "MIXED")
	fake.Set("binlog_expire_logs_seconds", "60")
	fake.Define("t", "id")
	fake.Answer("information_schema.TABLES", []string{"shop", "t", "MyISAM"})
	fake.Answer("information_schema.STATISTICS")
	config := fake.Config()
	config.Publications = append(config.Publications, "Shop")
	config.Include = []string{"shop.t", "shop.typo"}
	listing, messages := describe(t, fake, config)
	require.Equal(t, []string{
		"the publisher has binlog_format = MIXED",
		"binlog_expire_logs_seconds is only 60 on the publisher",
		`database "Shop" does not exist on the publisher`,
		`"shop.typo" in include_tables adds no table`,
		`cannot replicate table "shop.t", whose storage engine is MyISAM`,
		`cannot replicate updates and deletes of table "shop.t", which has no key`,
	}, messages)
	require.Contains(t, listing.Findings[0].Fix, "SET PERSIST binlog_format = 'ROW';")
	require.Equal(t, listing.Tables[0].ID, listing.Findings[4].Table)
}

func TestUnloggedChangesAreAGapOnlyOnTheServerThatWasFollowed(t *testing.T) {
	server, _ := mysqltest.Start(t).Open()
	followed := source.Checkpoint{Origin: `{"server": "first"}`}
	databases := []string{"shop"}
	require.NoError(t, RefusalToResume(server, databases, followed))

	server.Log.NotLogged = "other,shop"
	var gap *source.Gap
	require.ErrorAs(t, RefusalToResume(server, databases, followed), &gap)
	require.True(t, gap.Lasting)
	var refusal *source.Refusal
	require.ErrorAs(t, RefusalToResume(server, databases, source.Checkpoint{Origin: `{"server": "second"}`}), &refusal)
}
