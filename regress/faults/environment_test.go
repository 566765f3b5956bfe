package faults

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

func TestSeracIsNeverASynchronousStandby(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t, "synchronous_commit=local"), nil)
	p.OnPublisher(fixture.OneTable)
	setStandbys := func(names string) {
		p.OnPublisher(fmt.Sprintf("ALTER SYSTEM SET synchronous_standby_names = '%s'", names))
		p.OnPublisher("SELECT pg_reload_conf()")
		harness.Eventually(t, p.Publisher, "SHOW synchronous_standby_names", names)
	}
	setStandbys(`ANY 1 (replica, "SUB")`)
	_, err := harness.Try(p.Serac.URL(),
		fmt.Sprintf("CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION pub", p.Publisher))
	require.Contains(t, harness.RequireCode(t, err, "55000").Message, "synchronous_standby_names")

	setStandbys("replica, subway")
	p.Subscribe()
	p.Sync()
	setStandbys("*")
	harness.Eventually(t, p.Publisher, "SELECT count(*) FROM pg_stat_replication", "0")
	p.RequireSyncFails("55000")
	setStandbys("")
	p.Sync()
}

func TestAWarehouseThatGoesAwayIsNotMadeAnew(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable)
	p.Subscribe()
	p.Sync()
	warehouse := filepath.Join(p.Serac.Dir, "warehouse")
	require.NoError(t, os.Rename(warehouse, warehouse+".away"))
	p.OnPublisher("INSERT INTO t VALUES (2)")
	p.RequireSyncFails("58P01")
	require.NoError(t, os.Rename(warehouse+".away", warehouse))
	p.Sync()
	p.RequireEqual("t")
}

func TestANewPassword(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	p.OnPublisher(fixture.OneTable + "; CREATE ROLE rotated LOGIN SUPERUSER PASSWORD 'old'")
	p.Connection = strings.Replace(p.Publisher, "postgres:"+testbed.PostgresPassword, "rotated:old", 1)
	p.Subscribe()
	p.Sync()
	p.OnPublisher("ALTER ROLE rotated PASSWORD 'new'; INSERT INTO t VALUES (2)")
	p.Serac.Kill()
	p.Serac.Start()
	p.RequireSyncFails("08006")
	p.OnSerac(fmt.Sprintf("ALTER SUBSCRIPTION sub CONNECTION '%s'", strings.Replace(p.Connection, ":old@", ":new@", 1)))
	p.Sync()
	p.RequireEqual("t")
}

// Over TLS each message is a record of its own. A pause after each would make this test time out.
func TestAStreamOverTLS(t *testing.T) {
	t.Parallel()
	p := harness.NewPair(t, testbed.StartPostgres(t), nil)
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	p.Postgres.WriteFile("server.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	p.Postgres.WriteFile("server.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	p.OnPublisher("ALTER SYSTEM SET ssl = on")
	p.OnPublisher(fixture.OneTable + "; SELECT pg_reload_conf()")
	harness.Eventually(t, p.Publisher, "SHOW ssl", "on")

	p.Connection = strings.Replace(p.Publisher, "sslmode=disable", "sslmode=require&channel_binding=disable", 1)
	p.Subscribe()
	p.Sync()
	p.OnPublisher("INSERT INTO t SELECT generate_series(2, 50000)")
	p.Sync()
	require.Equal(t, "t", p.OnPublisher("SELECT ssl FROM pg_stat_ssl JOIN pg_stat_replication USING (pid)"))
	p.RequireEqual("t")
}
