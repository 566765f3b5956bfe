package regress

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

// standIn is the character that Serac has for a byte without a UTF-8 form.
func standIn(b byte) string { return string(rune(0x10DC00 + int(b))) }

func newPairIn(t *testing.T, postgres *testbed.Postgres, encoding string) *pair {
	p := newPair(t, postgres, nil, "TEMPLATE template0 ENCODING '"+encoding+"'")
	p.publisher += "&client_encoding=SQL_ASCII"
	return p
}

func (p *pair) requireAllVerified() {
	p.t.Helper()
	require.Equal(p.t, "t", p.onSerac("SELECT bool_and(matches) FROM serac.verify('sub')"))
}

func TestBytesThatHaveNoUTF8Form(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	// Each encoding has an é, and two codes that are nothing.
	for _, c := range []struct{ encoding, options, letter, bad, worse string }{
		{"SQL_ASCII", "binary = false", "é", "\xe9", "\xff"},
		{"WIN1252", "binary = true", "\xe9", "\x81", "\x8d"},
	} {
		t.Run(c.encoding, func(t *testing.T) {
			p := newPairIn(t, postgres, c.encoding)
			stored := strings.NewReplacer("é", c.letter, "@", c.bad, "#", c.worse).Replace
			shown := strings.NewReplacer("@", standIn(c.bad[0]), "#", standIn(c.worse[0])).Replace
			p.onPublisher(stored(`CREATE TYPE mood AS ENUM ('é', 'x@', 'x#'); CREATE SCHEMA "s@";
				CREATE TABLE "s@"."té@" (k text PRIMARY KEY, "c@" text, "c#" mood, list text[], doc jsonb);
				INSERT INTO "s@"."té@" VALUES ('a@', 'é', 'x@', '{é,NULL}', '"é"'), ('a#', 'café@', 'é', '{}', '"@"');
				CREATE PUBLICATION "pubé" FOR ALL TABLES`))
			p.onSerac(fmt.Sprintf(`CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION "pubé" WITH (create_tables_using = 'iceberg', %s)`, p.connection, c.options))
			p.sync()
			all := shown(`SELECT k, "c@", "c#", list, doc FROM "s@"."té@" ORDER BY k COLLATE "C"`)
			require.Equal(t, shown("a@|é|x@|{é,NULL}|\"é\"\na#|café@|é|{}|\"@\""), p.onSerac(all))

			p.onPublisher(stored(`INSERT INTO "s@"."té@" VALUES ('b@', '#', 'x#', '{é,é}', '"é#"'); DELETE FROM "s@"."té@" WHERE k = 'a@'`))
			p.sync()
			p.onPublisher(stored(`UPDATE "s@"."té@" SET list = '{é@,NULL}' WHERE k = 'a#'`))
			p.sync()
			require.Equal(t, shown("a#|café@|é|{é@,NULL}|\"@\"\nb@|#|x#|{é,é}|\"é#\""), p.onSerac(all))
			require.Equal(t, fmt.Sprintf(`\x%x`, stored(`"é#"`)),
				p.onSerac(shown(`SELECT DISTINCT source_value FROM serac.adjusted_values WHERE column_name = 'doc' AND key::jsonb->>'k' = 'b@'`)))
			require.Zero(t, p.copiesAgain())
			p.requireAllVerified()

			p.onSerac("ALTER SUBSCRIPTION sub SET (unrepresentable_values = 'stop')")
			p.onPublisher(stored(`INSERT INTO "s@"."té@" VALUES ('c', '@')`))
			require.Contains(t, p.requireSyncFails("22000").Message, fmt.Sprintf("table %q", shown("s@.té@")))
		})
	}

	t.Run("EUC_JP, with two codes for one character", func(t *testing.T) {
		p := newPairIn(t, postgres, "EUC_JP")
		const usual, twin, letter, nothing = "\xa2\xe2", "\xad\xf0", "\x8f\xab\xb1", "\xa9\xa1"
		p.onPublisher("CREATE TABLE t (k text PRIMARY KEY, v text); INSERT INTO t VALUES ('" + usual + "', 'old'); CREATE PUBLICATION pub FOR TABLE t")
		p.subscribe("commit_interval = '1h'")
		p.sync()
		p.onPublisher("INSERT INTO t VALUES ('" + twin + "', '" + nothing + letter + "'); DELETE FROM t WHERE v = 'old'")
		p.sync()
		require.Equal(t, "≒|"+standIn(0xa9)+standIn(0xa1)+"é", p.onSerac("SELECT * FROM t"))
	})
}
