package subscriptions

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

// standIn is the character that Serac has for a byte without a UTF-8 form.
func standIn(b byte) string { return string(rune(0x10DC00 + int(b))) }

func newPairIn(t *testing.T, postgres *testbed.Postgres, encoding string) *harness.Pair {
	p := harness.NewPair(t, postgres, nil, "TEMPLATE template0 ENCODING '"+encoding+"'")
	p.Publisher += "&client_encoding=SQL_ASCII"
	return p
}

func requireAllVerified(p *harness.Pair) {
	p.T.Helper()
	require.Equal(p.T, "t", p.OnSerac("SELECT bool_and(matches) FROM serac.verify('sub')"))
}

func TestBytesThatHaveNoUTF8Form(t *testing.T) {
	t.Parallel()
	postgres := testbed.StartPostgres(t)
	// Each encoding has an é, and two codes that stand for no character.
	for _, c := range []struct{ encoding, options, letter, bad, worse string }{
		{"SQL_ASCII", "binary = false", "é", "\xe9", "\xff"},
		{"WIN1252", "binary = true", "\xe9", "\x81", "\x8d"},
	} {
		t.Run(c.encoding, func(t *testing.T) {
			p := newPairIn(t, postgres, c.encoding)
			stored := strings.NewReplacer("é", c.letter, "@", c.bad, "#", c.worse).Replace
			shown := strings.NewReplacer("@", standIn(c.bad[0]), "#", standIn(c.worse[0])).Replace
			p.OnPublisher(stored(`CREATE TYPE mood AS ENUM ('é', 'x@', 'x#'); CREATE SCHEMA "s@";
				CREATE TABLE "s@"."té@" (k text PRIMARY KEY, "c@" text, "c#" mood, list text[], doc jsonb);
				INSERT INTO "s@"."té@" VALUES ('a@', 'é', 'x@', '{é,NULL}', '"é"'), ('a#', 'café@', 'é', '{}', '"@"');
				CREATE PUBLICATION "pubé" FOR ALL TABLES`))
			p.OnSerac(fmt.Sprintf(`CREATE SUBSCRIPTION sub CONNECTION '%s' PUBLICATION "pubé"
				WITH (create_tables_using = 'iceberg', %s)`, p.Connection, c.options))
			p.Sync()
			all := shown(`SELECT k, "c@", "c#", list, doc FROM "s@"."té@" ORDER BY k COLLATE "C"`)
			require.Equal(t, shown("a@|é|x@|{é,NULL}|\"é\"\na#|café@|é|{}|\"@\""), p.OnSerac(all))

			p.OnPublisher(
				stored(`INSERT INTO "s@"."té@" VALUES ('b@', '#', 'x#', '{é,é}', '"é#"'); DELETE FROM "s@"."té@" ` +
					`WHERE k = 'a@'`))
			p.Sync()
			p.OnPublisher(stored(`UPDATE "s@"."té@" SET list = '{é@,NULL}' WHERE k = 'a#'`))
			p.Sync()
			require.Equal(t, shown("a#|café@|é|{é@,NULL}|\"@\"\nb@|#|x#|{é,é}|\"é#\""), p.OnSerac(all))
			require.Equal(t, fmt.Sprintf(`\x%x`, stored(`"é#"`)),
				p.OnSerac(
					shown(`SELECT DISTINCT source_value FROM serac.adjusted_values WHERE column_name = 'doc' `+
						`AND key::jsonb->>'k' = 'b@'`)))
			require.Zero(t, p.RecopyCount())
			requireAllVerified(p)

			p.OnSerac("ALTER SUBSCRIPTION sub SET (unrepresentable_values = 'stop')")
			p.OnPublisher(stored(`INSERT INTO "s@"."té@" VALUES ('c', '@')`))
			require.Contains(t, p.RequireSyncFails("22000").Message, fmt.Sprintf("table %q", shown("s@.té@")))
		})
	}

	t.Run("EUC_JP, with two codes for one character", func(t *testing.T) {
		p := newPairIn(t, postgres, "EUC_JP")
		const usual, twin, letter, nothing = "\xa2\xe2", "\xad\xf0", "\x8f\xab\xb1", "\xa9\xa1"
		p.OnPublisher("CREATE TABLE t (k text PRIMARY KEY, v text); INSERT INTO t VALUES ('" + usual +
			"', 'old'); CREATE PUBLICATION pub FOR TABLE t")
		p.Subscribe("commit_interval = '1h'")
		p.Sync()
		p.OnPublisher("INSERT INTO t VALUES ('" + twin + "', '" + nothing + letter + `'); DELETE FROM t
			WHERE v = 'old'`)
		p.Sync()
		require.Equal(t, "≒|"+standIn(0xa9)+standIn(0xa1)+"é", p.OnSerac("SELECT * FROM t"))
	})
}
