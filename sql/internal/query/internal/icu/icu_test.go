package icu

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func open(t *testing.T, name, rules string) *Locale {
	locale, err := Open(name, rules)
	require.NoError(t, err)
	return locale
}

func TestKeysSortAsCompareDoes(t *testing.T) {
	for _, c := range []struct{ locale, rules, sorted string }{
		{"und", "", "a A ä b B z"},
		{"sv", "", "a b z ä"},
		{"nb-NO", "", "a b z å"},
		{"und-u-kn", "", "a2 a10 b"},
		{"und", "&z < a", "b z a"},
	} {
		locale := open(t, c.locale, c.rules)
		words := strings.Fields(c.sorted)
		for i, word := range words[1:] {
			assert.Equal(t, -1, locale.Compare(words[i], word), c)
			assert.Less(t, string(locale.AppendKey(nil, words[i])), string(locale.AppendKey(nil, word)), c)
		}
	}
}

func TestAKeyIsAppendedAndEndsWithItsOnlyZero(t *testing.T) {
	locale := open(t, "und", "")
	for _, text := range []string{"", "a\x00b", strings.Repeat("\uFDFA", 300)} {
		key := string(locale.AppendKey([]byte("start"), text))
		assert.True(t, strings.HasPrefix(key, "start"))
		assert.Equal(t, len(key)-1, strings.IndexByte(key, 0))
	}
}

func TestStrengthDecidesWhatIsEqual(t *testing.T) {
	assert.Zero(t, open(t, "und-u-ks-level2", "").Compare("Straße", "STRAßE"))
	assert.NotZero(t, open(t, "und", "").Compare("Straße", "STRAßE"))
}

func TestCaseFollowsTheLanguage(t *testing.T) {
	assert.Equal(t, "STRASSE", open(t, "de", "").Upper("straße"))
	assert.Equal(t, "ıi", open(t, "tr", "").Lower("Iİ"))
	assert.Equal(t, "οδος", open(t, "el", "").Lower("ΟΔΟΣ"))
	assert.Empty(t, open(t, "und", "").Upper(""))
}

func TestBadRulesAreAnError(t *testing.T) {
	_, err := Open("und", "&")
	assert.ErrorContains(t, err, "ICU fails")
}
