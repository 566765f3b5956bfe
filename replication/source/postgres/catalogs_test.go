package postgres

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/testbed"
	"serac/replication/source"
)

// session is a new database, and one of Serac's connections to it.
type session struct {
	*testing.T
	publisher *Publisher
	conn      *connection
}

func newSession(t *testing.T, postgres *testbed.Postgres, databaseOptions string) session {
	open := func(database string) session {
		publisher, err := New(source.Config{Connection: postgres.URL(database), Publications: []string{"pub"}})
		require.NoError(t, err)
		conn, err := publisher.connect(t.Context(), ordinary)
		require.NoError(t, err)
		t.Cleanup(func() { conn.close(t.Context()) })
		return session{t, publisher, conn}
	}
	name := strings.ToLower(t.Name()[strings.LastIndexByte(t.Name(), '/')+1:])
	open("postgres").run("CREATE DATABASE " + name + " " + databaseOptions)
	return open(name)
}

func (s session) run(sql string) {
	s.Helper()
	_, err := s.conn.exec(s.Context(), sql)
	require.NoError(s, err, sql)
}

// describe returns the published tables, and the messages of the findings that refuse.
func (s session) describe() (tables, refusals []string) {
	s.Helper()
	listing, err := s.publisher.describe(s.Context(), s.conn, false)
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
	postgres := testbed.StartPostgres(t)

	t.Run("exceptions", func(t *testing.T) {
		s := newSession(t, postgres, "")
		s.run(laterCatalogs)
		for _, viaRoot := range []bool{false, true} {
			s.run(fmt.Sprint("UPDATE pg_publication SET pubviaroot = ", viaRoot))
			tables, refusals := s.describe()
			require.Equal(t, []string{"kept"}, tables)
			require.Empty(t, refusals)
		}
	})

	t.Run("unknown", func(t *testing.T) {
		s := newSession(t, postgres, "")
		s.run(laterCatalogs)
		for change, understood := range map[string]bool{
			"ALTER TABLE pg_publication ADD pubddl bool DEFAULT false":                                                         true,
			"ALTER TABLE pg_publication_rel ADD prmask text":                                                                   true,
			"ALTER TABLE pg_publication ADD pubsample bool DEFAULT true":                                                       false,
			"ALTER TABLE pg_publication_rel ADD prlimit int DEFAULT 1000":                                                      false,
			"ALTER TABLE pg_publication DROP IF EXISTS pubgencols; ALTER TABLE pg_publication ADD pubgencols text DEFAULT 'v'": false,
		} {
			s.run(change)
			_, refusals := s.describe()
			_, err := s.publisher.readCatalogs(t.Context(), s.conn, s.publisher.candidates(s.conn))
			require.Equal(t, understood, len(refusals) == 0, change)
			require.Equal(t, !understood, hasCode(err, pgerror.FeatureNotSupported), change)
			s.run(`ALTER TABLE pg_publication DROP IF EXISTS pubsample, DROP IF EXISTS pubgencols;
				ALTER TABLE pg_publication_rel DROP IF EXISTS prlimit`)
		}
	})

	t.Run("disputed", func(t *testing.T) {
		s := newSession(t, postgres, "")
		s.run(laterCatalogs + "; UPDATE pg_publication_tables SET tablename = 'secret'")
		_, refusals := s.describe()
		require.Equal(t, []string{
			`Serac cannot tell whether publication "pub" has table "public.kept"`,
			`Serac cannot tell whether publication "pub" has table "public.secret"`,
		}, refusals)
	})

	t.Run("locked", func(t *testing.T) {
		s := newSession(t, postgres, "")
		s.run("CREATE TABLE public.t (id int PRIMARY KEY); CREATE PUBLICATION pub FOR ALL TABLES")
		altering, err := s.publisher.connect(t.Context(), ordinary)
		require.NoError(t, err)
		defer altering.close(t.Context())
		session{t, s.publisher, altering}.run("BEGIN; LOCK public.t")
		tables, refusals := s.describe()
		require.Equal(t, []string{"t"}, tables)
		require.Empty(t, refusals)
	})

	for encoding, sample := range map[string]string{"KOI8U": "ґанок", "EUC_JIS_2004": "か゚かｶ𠂉"} {
		t.Run(encoding, func(t *testing.T) {
			s := newSession(t, postgres, "TEMPLATE template0 ENCODING '"+encoding+"'")
			var seen []string
			query := fmt.Sprintf("SELECT json_build_array(%s, encode(convert_to(%[1]s, 'UTF8'), 'hex'))", quoteText(sample))
			require.NoError(t, s.conn.query(t.Context(), &seen, query))
			require.Equal(t, []string{sample, hex.EncodeToString([]byte(sample))}, seen)
			_, err := s.conn.exec(t.Context(), "SELECT '😀'")
			require.True(t, hasCode(err, pgerror.UntranslatableCharacter))
		})
	}

	t.Run("without_plpgsql", func(t *testing.T) {
		s := newSession(t, postgres, "TEMPLATE template0 ENCODING 'WIN1252'")
		usual, err := readMappings(t.Context(), s.conn)
		require.NoError(t, err)
		require.Len(t, usual, 128-5)
		s.run("DROP EXTENSION plpgsql")
		oneByOne, err := readMappings(t.Context(), s.conn)
		require.NoError(t, err)
		require.Equal(t, usual, oneByOne)
	})
}
