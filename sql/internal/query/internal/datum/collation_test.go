package datum

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
)

func TestALibcLocaleSortsAsICUDoesForItsLanguage(t *testing.T) {
	for locale, want := range map[string]string{
		"C":                          "B a z ä",
		"POSIX":                      "B a z ä",
		"C.UTF-8":                    "B a z ä",
		"en_US.UTF-8":                "a ä B z",
		"de_DE@euro":                 "a ä B z",
		"sv_SE.utf8":                 "a B z ä",
		"sv-SE":                      "a B z ä",
		"nb_NO.UTF-8":                "a B z ä",
		"English_United States.1252": "a ä B z",
	} {
		text := Text
		text.Collation = NewCollation(row.Collation{Provider: row.Libc, Locale: locale}, FromDatabase)
		require.NoError(t, text.Collation.Check())
		words := strings.Fields("z ä B a")
		slices.SortFunc(words, func(a, b string) int { return strings.Compare(Key(text, a), Key(text, b)) })
		assert.Equal(t, want, strings.Join(words, " "), locale)
	}
}

func TestKeysAndCaseOutgrowTheirBuffers(t *testing.T) {
	text := Text
	text.Collation = NewCollation(row.Collation{Provider: row.ICU, Locale: "und", Nondeterministic: true}, FromColumn)
	require.NoError(t, text.Collation.Check())
	// This one character sorts as eighteen.
	long := strings.Repeat("\uFDFA", 500)
	assert.Less(t, Key(text, long+"a"), Key(text, long+"B"))
	assert.Equal(t, strings.Repeat("\u02BCN", 500), text.Collation.CaseMap().Upper(strings.Repeat("ŉ", 500)))
}

func TestACollationThatICUCannotOpenIsRefused(t *testing.T) {
	broken := NewCollation(row.Collation{Provider: row.ICU, Locale: "und", Rules: "&"}, FromColumn)
	require.ErrorContains(t, broken.Check(), `the collation with the locale "und"`)
}
