package textmatch

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/row"
	"serac/sql/internal/query/internal/datum"
)

func compile(t *testing.T, pattern, flags string) *Regex {
	r, err := Compile(pattern, flags, false)
	require.NoError(t, err, pattern)
	return r
}

func TestRegularExpressionsMeanWhatTheyDoInPostgres(t *testing.T) {
	assert.Equal(t, []any{"abc"}, compile(t, "a|abc", "").Groups("abcd"), "the longest alternative")
	assert.Equal(t, []any{"a\nb"}, compile(t, "a.b", "").Groups("a\nb"))
	assert.Nil(t, compile(t, "a.b", "n").Groups("a\nb"))
	assert.Equal(t, []any{"É", nil}, compile(t, `(?i)(é)(x)?`, "").Groups("É"))
	assert.Equal(t, []any{"a", "b", ""}, compile(t, `\s*,`, "").Parts("a ,b,"))
	replaced, err := compile(t, "b*", "g").Replace("abc", `[\&$]`)
	require.NoError(t, err)
	assert.Equal(t, "[$]a[b$][$]c[$]", replaced)
}

func TestTheCollationDecidesWhatALetterIs(t *testing.T) {
	for _, onlyASCII := range []bool{false, true} {
		r, err := (&Cache{OnlyASCII: onlyASCII}).Compile(`^\w$`, "")
		require.NoError(t, err)
		assert.Equal(t, !onlyASCII, r.MatchString("é"))
	}
}

func TestWhatGoWouldMatchOtherwiseIsRefused(t *testing.T) {
	for pattern, code := range map[string]string{
		`(a)\1`: pgerror.FeatureNotSupported, `a(?=b)`: pgerror.FeatureNotSupported,
		`a{256}`: pgerror.InvalidRegularExpression, `(a`: pgerror.InvalidRegularExpression,
	} {
		_, err := Compile(pattern, "", false)
		require.Error(t, err, pattern)
		assert.Equal(t, code, pgerror.From(err, "").Code, pattern)
	}
	require.Error(t, compile(t, "a+?b+", "").CheckParts("ab"))
	require.NoError(t, compile(t, "(a|b)c+", "").CheckParts("ac"))
}

func TestLikeAgreesWithItsRegularExpression(t *testing.T) {
	exact := Search{Done: func() <-chan struct{} { return nil }}
	for _, c := range []struct {
		text, pattern string
		matches       bool
	}{{"é.c", "_.%", true}, {"abc", "_.%", false}, {"50%", `%\%`, true}, {"500", `%\%`, false}, {"", "%", true}} {
		matches, err := exact.Like(c.text, c.pattern)
		require.NoError(t, err)
		assert.Equal(t, c.matches, matches, c)
		regex, err := LikeRegex(c.pattern)
		require.NoError(t, err)
		assert.Equal(t, c.matches, regexp.MustCompile(regex).MatchString(c.text), c)
	}
	_, err := LikeRegex(`a\`)
	assert.ErrorContains(t, err, "must not end with escape character")
}

func TestANondeterministicCollationMatchesOtherLengths(t *testing.T) {
	definition := row.Collation{Provider: row.ICU, Locale: "und-u-ks-level1", Nondeterministic: true}
	s := Search{
		Collation: datum.NewCollation(definition, datum.FromColumn),
		Done:      func() <-chan struct{} { return nil },
	}
	assert.Equal(t, int64(3), s.Position("Grüße", "USS"))
	assert.Equal(t, []string{"Gr", "e"}, s.Split("Grüße", "USS"))
}
