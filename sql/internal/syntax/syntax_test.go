package syntax

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
)

func TestDeepQueriesAreRefusedBeforeParsing(t *testing.T) {
	const n = 50_000
	for name, text := range map[string]string{
		"sum":               "SELECT 1" + strings.Repeat("+1", n),
		"casts":             "SELECT 1" + strings.Repeat("::int", n),
		"negations":         "SELECT " + strings.Repeat("NOT ", n) + "true",
		"parentheses":       "SELECT " + strings.Repeat("(", n) + "1" + strings.Repeat(")", n),
		"cases":             "SELECT " + strings.Repeat("CASE WHEN true THEN ", n) + "1" + strings.Repeat(" END", n),
		"unions":            "SELECT 1, 2" + strings.Repeat(" UNION SELECT 1, 2", n),
		"joins":             "SELECT FROM a" + strings.Repeat(" JOIN a ON b AND c", n),
		"betweens":          "SELECT a" + strings.Repeat(" BETWEEN b AND c IS NULL", n),
		"keywords as names": "SELECT 1" + strings.Repeat("+t./**/or", n),
		"chains after close": "SELECT " + strings.Repeat("(", 100) + "1" +
			strings.Repeat(strings.Repeat("+1", 500)+")", 100),
	} {
		_, err := Parse(text)
		require.Error(t, err, name)
		require.Equal(t, pgerror.StatementTooComplex, pgerror.From(err, "").Code, name)
	}
}

func TestLongFlatQueriesParse(t *testing.T) {
	const n = 5000
	for name, text := range map[string]string{
		"list":         "SELECT 1 IN (-1" + strings.Repeat(", -1::int", n) + ")",
		"conditions":   "SELECT a = 1" + strings.Repeat(" OR a BETWEEN 1 AND 2 AND b = 2", n),
		"branches":     "SELECT CASE" + strings.Repeat(" WHEN a = 1 THEN 2", n) + " END",
		"statements":   strings.Repeat("SELECT 1 UNION SELECT 2;", n),
		"at the limit": "SELECT 1" + strings.Repeat("+1", maxDepth-1),
	} {
		_, err := Parse(text)
		require.NoError(t, err, name)
	}
}

func TestOversizedAndMisencodedTextIsRefused(t *testing.T) {
	for code, texts := range map[string][]string{
		pgerror.ProgramLimitExceeded: {"SELECT '" + strings.Repeat("x", maxTextBytes) + "'",
			"SELECT 1" + strings.Repeat(",1", maxTokens/2)},
		pgerror.CharacterNotInRepertoire: {"SELECT 'caf\xe9'", "SELECT 1\x00+1"},
		pgerror.SyntaxError:              {"SELECT 'open", "SELEC 1"},
	} {
		for _, text := range texts {
			_, err := Parse(text)
			require.Error(t, err)
			require.Equal(t, code, pgerror.From(err, "").Code)
		}
	}
}

func TestStatementsAreNamedByTheirKeywords(t *testing.T) {
	statements, err := Parse("/* a */ create unique index on t (a); -- b\n(select 1); vacuum")
	require.NoError(t, err)
	var names []string
	for _, statement := range statements {
		names = append(names, statement.Name)
	}
	require.Equal(t, []string{"CREATE UNIQUE INDEX", "SELECT", "VACUUM"}, names)
}

func TestNamesInStringsAreReadAsInSQL(t *testing.T) {
	parts, err := SplitName(` Shop . "A ""b"".c" `)
	require.NoError(t, err)
	require.Equal(t, []string{"shop", `A "b".c`}, parts)
	_, err = SplitName("a..b")
	require.Error(t, err)
}
