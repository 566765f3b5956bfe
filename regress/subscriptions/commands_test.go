package subscriptions

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

const subscriptionSettings = `SELECT subname, pg_get_userbyid(subowner), subenabled, subbinary, substream,
	subtwophasestate, subdisableonerr, subpasswordrequired,
	subrunasowner, subfailover, subslotname, subsynccommit, subpublications, lower(suborigin), subskiplsn,
		obj_description(oid, 'pg_subscription')
	FROM pg_subscription ORDER BY subname`

func TestSubscriptionCommandsGiveTheCodesOfPostgres(t *testing.T) {
	harness.UsePostgres18(t)
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(`CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY);
		CREATE TABLE absent (id int PRIMARY KEY);
		CREATE TABLE viewed (id int PRIMARY KEY); CREATE PUBLICATION pub FOR TABLE t;
		CREATE PUBLICATION more FOR TABLE u;
		CREATE PUBLICATION of_absent FOR TABLE absent; CREATE PUBLICATION of_view FOR TABLE viewed`)
	p.OnPublisher("SELECT pg_create_logical_replication_slot('taken', 'pgoutput')")
	variables := strings.NewReplacer(":publisher", "'"+p.Publisher+"'", ":settings", subscriptionSettings,
		":wrong_password", "'"+strings.Replace(p.Publisher, testbed.PostgresPassword, "wrong", 1)+"'",
		":wrong_database", "'"+p.Postgres.URL("nowhere")+"'")
	lines := strings.Split(variables.Replace(
		strings.ReplaceAll(harness.ReadFile(t, "testdata/subscription_commands.sql"), "\n", "\x00")), "\x00")
	require.Greater(t, len(lines), 100)

	// One after the other, since they make slots of the same names.
	var outcomes [2][]string
	for i, url := range []string{testbed.StartPostgres(t).URL("postgres"), p.Serac.URL()} {
		conn := harness.Connect(t, url)
		for _, line := range lines {
			outcomes[i] = append(outcomes[i], harness.Outcome(t, conn, line))
		}
		harness.Eventually(t, p.Publisher, "SELECT string_agg(slot_name, ',') FROM pg_replication_slots", "taken")
	}
	for i, line := range lines {
		assert.Equal(t, outcomes[0][i], outcomes[1][i], line)
	}
}
