package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/testbed"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/client"
)

// session is a new database, and one of Serac's connections to it.
type session struct {
	*testing.T
	publisher *Publisher
	conn      *client.Conn
}

func newSession(t *testing.T, server *testbed.Postgres) session {
	open := func(database string) session {
		publisher, err := New(source.Config{Connection: server.URL(database), Publications: []string{"pub"}})
		require.NoError(t, err)
		conn, err := publisher.dialer.Connect(t.Context(), client.Ordinary)
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close(t.Context()) })
		return session{t, publisher, conn}
	}
	name := strings.ToLower(t.Name()[strings.LastIndexByte(t.Name(), '/')+1:])
	open("postgres").run("CREATE DATABASE " + name)
	return open(name)
}

func (s session) run(sql string) {
	s.Helper()
	_, err := s.conn.Exec(s.Context(), sql)
	require.NoError(s, err, sql)
}

// describe returns the published tables, and the messages of the findings that refuse.
func (s session) describe() (tables, refusals []string) {
	s.Helper()
	listing, err := s.publisher.describe(s.Context(), s.conn, occasion{})
	require.NoError(s, err)
	for _, table := range listing.Tables {
		tables = append(tables, table.Name)
	}
	for _, finding := range listing.Findings {
		if finding.Refuses {
			refusals = append(refusals, finding.Report.Message)
		}
	}
	return tables, refusals
}

// laterCatalogs are tables that hide the real catalogs, with the columns of Postgres 19.
const laterCatalogs = `SET search_path = public, pg_catalog;
	CREATE TABLE kept (id int PRIMARY KEY); CREATE TABLE secret (id int PRIMARY KEY);
	CREATE TABLE logs (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE logs_all PARTITION OF logs DEFAULT;
	CREATE PUBLICATION pub FOR ALL TABLES; CREATE PUBLICATION exceptions FOR TABLE secret, logs;
	CREATE SCHEMA later;
	CREATE UNLOGGED TABLE later.pg_publication AS SELECT *, true AS puballsequences FROM pg_publication;
	CREATE UNLOGGED TABLE later.pg_publication_rel AS SELECT *, true AS prexcept FROM pg_publication_rel;
	UPDATE later.pg_publication_rel SET prpubid = (SELECT oid FROM pg_publication WHERE pubname = 'pub');
	CREATE UNLOGGED TABLE later.pg_publication_tables AS SELECT * FROM pg_publication_tables WHERE tablename = 'kept';
	SET search_path = later, pg_catalog`

func TestCatalogs(t *testing.T) {
	t.Parallel()
	server := testbed.StartPostgres(t)

	t.Run("exceptions", func(t *testing.T) {
		s := newSession(t, server)
		s.run(laterCatalogs)
		for _, viaRoot := range []bool{false, true} {
			s.run(fmt.Sprint("UPDATE pg_publication SET pubviaroot = ", viaRoot))
			tables, refusals := s.describe()
			require.Equal(t, []string{"kept"}, tables)
			require.Empty(t, refusals)
		}
	})

	t.Run("unknown", func(t *testing.T) {
		s := newSession(t, server)
		s.run(laterCatalogs)
		for change, understood := range map[string]bool{
			"ALTER TABLE pg_publication ADD pubddl bool DEFAULT false":                              true,
			"ALTER TABLE pg_publication_rel ADD prmask text":                                        true,
			"ALTER TABLE pg_publication ADD pubsample bool DEFAULT true":                            false,
			"ALTER TABLE pg_publication_rel ADD prlimit int DEFAULT 1000":                           false,
			"ALTER TABLE pg_publication DROP IF EXISTS pubgencols, ADD pubgencols text DEFAULT 'v'": false,
		} {
			s.run(change)
			_, refusals := s.describe()
			_, err := catalog.Reader{Conn: s.conn, Publications: []string{"pub"}}.TablesAndPublished(t.Context(), nil)
			require.Equal(t, understood, len(refusals) == 0, change)
			require.Equal(t, !understood, client.HasCode(err, pgerror.FeatureNotSupported), change)
			s.run(`ALTER TABLE pg_publication DROP IF EXISTS pubsample, DROP IF EXISTS pubgencols;
				ALTER TABLE pg_publication_rel DROP IF EXISTS prlimit`)
		}
	})

	t.Run("mismatch", func(t *testing.T) {
		s := newSession(t, server)
		s.run(laterCatalogs + "; UPDATE pg_publication_tables SET tablename = 'secret'")
		_, refusals := s.describe()
		require.Equal(t, []string{
			`Serac cannot tell whether publication "pub" has table "public.kept"`,
			`Serac cannot tell whether publication "pub" has table "public.secret"`,
		}, refusals)
	})

	t.Run("locked", func(t *testing.T) {
		s := newSession(t, server)
		s.run("CREATE TABLE public.t (id int PRIMARY KEY); CREATE PUBLICATION pub FOR ALL TABLES")
		altering, err := s.publisher.dialer.Connect(t.Context(), client.Ordinary)
		require.NoError(t, err)
		defer altering.Close(t.Context())
		session{t, s.publisher, altering}.run("BEGIN; LOCK public.t")
		tables, refusals := s.describe()
		require.Equal(t, []string{"t"}, tables)
		require.Empty(t, refusals)
	})
}
