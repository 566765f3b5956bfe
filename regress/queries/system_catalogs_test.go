package queries

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

func TestCatalogsAreThoseOfPostgres(t *testing.T) {
	p := fixture.NewShop(t)
	theirs := harness.Connect(t, p.Publisher)
	ours := harness.Connect(t, p.SeracAsShop())
	for line := range strings.Lines(harness.ReadFile(t, "testdata/catalogs.sql")) {
		assert.Equal(t, harness.Outcome(t, theirs, line), harness.Outcome(t, ours, line), line)
	}

	const columns = `SELECT attrelid::regclass, attname, attnotnull FROM pg_attribute WHERE attnum > 0
		AND attrelid = ANY ('%s'::regclass[])
		AND attname <> 'daticulocale' ORDER BY attrelid::regclass::text, attnum`
	ofSystem := strings.Replace(columns, "%s", p.OnSerac(`SELECT array_agg(oid::regclass) FROM pg_class
		WHERE oid < 16384 AND relnamespace <> 'serac'::regnamespace`), 1)
	assert.Equal(t, harness.Outcome(t, theirs, ofSystem), harness.Outcome(t, ours, ofSystem))
	for name := range strings.Lines(p.OnSerac("SELECT oid::regclass FROM pg_class WHERE oid < 16384")) {
		p.OnSerac("TABLE " + name)
	}
}

func TestPsqlDescribesAsOnPostgres(t *testing.T) {
	p := fixture.NewShop(t)
	p.OnPublisher("DROP PUBLICATION pub")
	const commands = `\dt
		\dt shop.*
		\d
		\d shop.orders
		\d "Order Lines"
		\d+ notes
		\d notes_pkey
		\d shop.totals
		\d absent
		\di
		\dv *.totals
		\du+
		\df
		\dT
		\ds
		\dm
		\dp
		\dD
		\dE
		\dP
		\dRp
		\drds
	`
	on := func(server string) string { return string(p.Psql([]byte(`\c :` + server + "\n" + commands))) }
	assert.Equal(t, strings.Replace(on("publisher"), ":publisher", ":serac", 1), on("serac"))
}
