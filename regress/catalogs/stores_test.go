package catalogs

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

var everyStore = flag.Bool("stores", false, "also replicate into the emulators of Google Cloud Storage and Azure")

func TestEveryStore(t *testing.T) {
	if !*everyStore {
		t.Skip("run make test-stores")
	}
	postgres := testbed.StartPostgres(t)
	for kind, cloud := range testbed.StartClouds(t, true) {
		t.Run(kind, func(t *testing.T) {
			p := harness.NewDatabase(t, postgres)
			var catalog restCatalog
			p.Serac, catalog = startSeracWithREST(t, "--warehouse", cloud.Warehouse("some/prefix"))
			p.OnPublisher(everyType)
			// This table's data file is large enough to be uploaded in several parts.
			p.OnPublisher(`CREATE TABLE large (id int PRIMARY KEY, noise bytea);
				INSERT INTO large SELECT i, sha512(int4send(i)) FROM generate_series(1, 200000) i`)
			p.Subscribe()
			const change = `UPDATE t SET small = small + 1 WHERE id % 7 = 1;
				DELETE FROM t WHERE id = (SELECT max(id) FROM t);
				DELETE FROM large WHERE id = (SELECT max(id) FROM large)`
			p.Sync()
			p.OnPublisher(change)
			p.Sync()
			p.OnSerac("VACUUM FULL t")
			p.Serac.Kill()
			require.NoError(t, os.RemoveAll(filepath.Join(p.Serac.Dir, "staging")))
			p.Serac.Start()
			p.OnPublisher(change)
			p.Sync()

			const totals = "SELECT count(*), sum(small) FROM t"
			require.Equal(t, p.OnPublisher(totals), p.OnSerac(totals))
			require.Equal(t, "t",
				p.OnSerac("SELECT bool_and(metadata_location LIKE '"+cloud.Origin("lake")+
					"/some/prefix/public/%') FROM serac.tables"))
			command := exec.Command(testbed.Program(t, "emulators", "python3"), "stores.py", "t", "clocks", "large")
			command.Env = append(append(p.Environment(), "STORE_PROPERTIES="+readerCredentials(t, cloud)),
				catalog.environment("postgres:"+harness.Password)...)
			testbed.Output(t, command)
			require.NotRegexp(t, `test-secret|secret-for|sig=`, p.Serac.Log())

			p.Serac.Kill()
			cloud.LimitTo(t, "annex")
			harness.RequireRefusalToStart(t, p.Serac.Command(), "give Serac credentials")
		})
	}
}

// readerCredentials leaves the endpoints of S3 and GCS to Serac's catalog.
func readerCredentials(t *testing.T, cloud testbed.Cloud) string {
	properties := cloud.Vended("lake")
	maps.DeleteFunc(properties, func(name, _ string) bool {
		return name == "s3.endpoint" || name == "s3.path-style-access" || name == "gcs.service.host"
	})
	if azure, is := cloud.(*testbed.Azure); is {
		properties = map[string]string{"adls.connection-string": azure.ConnectionString()}
	}
	encoded, err := json.Marshal(properties)
	require.NoError(t, err)
	return string(encoded)
}
