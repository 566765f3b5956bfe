package convert

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestACodeOfFourBytesIsOneCharacter(t *testing.T) {
	const code = "\x8e\xa2\xa1\xa1"
	require.Contains(t, CodePrefixes("EUC_TW", 4), []byte(code[:3]))
	require.Equal(t, "a乂b", NewEncoding("EUC_TW", []Mapping{{code, "乂", code}}).Decode("a"+code+"b"))
}

// FuzzDecodingCanBeUndone thereby shows that two different keys or names never become one.
func FuzzDecodingCanBeUndone(f *testing.F) {
	for _, seed := range []string{
		"plain", "caf\xe9", "café", "\x81\xff", "\U0010DCE9", "\uFFFD",
		"\xed\xa0\x80", "\xa2\xe2\xad\xf0", "\x8f\xa2", "\xa2'",
	} {
		f.Add(seed)
	}
	encodings := []*Encoding{
		SQLASCII,
		NewEncoding("WIN1252", []Mapping{{"\xe9", "é", "\xe9"}}),
		NewEncoding("EUC_JP", []Mapping{{"\xa2\xe2", "≒", "\xa2\xe2"}, {"\xad\xf0", "≒", "\xa2\xe2"}}),
	}
	f.Fuzz(func(t *testing.T, stored string) {
		var unicode *Encoding
		require.True(t, utf8.ValidString(unicode.Decode(stored)))
		for _, encoding := range encodings {
			decoded := encoding.Decode(stored)
			require.True(t, utf8.ValidString(decoded))
			require.True(t, decoded == stored || !encoding.IsPlain([]byte(stored)))
			encoded, ok := encoding.Encode(decoded)
			require.True(t, ok)
			require.Equal(t, stored, encoded)
		}
	})
}
