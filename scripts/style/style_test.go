package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRules(t *testing.T) {
	for code, want := range map[string]string{
		"a, b = x, y":            tupleMessage,
		"a, b := 1, 2":           tupleMessage,
		"a, b = a+1, 2":          tupleMessage,
		"a, b = s.b, s.a":        tupleMessage,
		"if a, b := x, y; a {}":  tupleMessage,
		"a, b = b, a":            "",
		"s[i], s[j] = s[j], x":   "",
		"old, s.x = s.x, nil":    "",
		"a, err := f()":          "",
		"for i, j := 0, 9; ; {}": "",
		"for ; ; i, j = 1, 2 {}": "",

		"if f(); ok {}":                      headerMessage,
		"if a = f(); ok {}":                  headerMessage,
		"if a := f(); s.a {}":                headerMessage,
		"if n++; ok {}":                      headerMessage,
		"if ok {} else if f(); ok {}":        headerMessage,
		"switch f(); x {}":                   headerMessage,
		"switch a := f(); { case ok: g(a) }": headerMessage,
		"switch f(); x.(type) {}":            headerMessage,
		"if _, err := f(); err != nil {}":    "",
		"if s.n++; s.n > 1 {}":               "",
		"switch a := f(); { case a > 1: }":   "",
		"switch a := f(); a.(type) {}":       "",

		"for err == nil {}":                 loopMessage,
		"for ; i < n && err == nil; i++ {}": loopMessage,
		"for r.err == nil {}":               loopMessage,
		"for readErr == nil {}":             loopMessage,
		"for ctx.Err() == nil {}":           "",
		"for err != nil {}":                 "",
		"for {}":                            "",

		"type _ struct{ a int `" + strings.Repeat("x", 130) + "` }": "",

		"\t// " + strings.Repeat("é", 123):          "",
		"\t// " + strings.Repeat("é", 124):          "the line has 131 columns: break it at 120",
		"_ = `" + strings.Repeat("x", 130) + "\nx`": "the line has 135 columns: break it at 120",
	} {
		findings, err := check("a.go", []byte("package a\nfunc _() {\n"+code+"\n}"))
		require.NoError(t, err, code)
		if want == "" {
			assert.Empty(t, findings, code)
		} else {
			assert.Equal(t, []finding{{3, want}}, findings, code)
		}
	}
}

func TestPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a.go", "a.txt", "sub/b.go", "testdata/c.go", ".tools/d.go"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte("package a\nfunc _() { a, b = 1, 2 }"), 0o600))
	}
	const suffix = ":2: " + tupleMessage + "\n"
	for path, want := range map[string]string{
		".":        "a.go" + suffix,
		"./...":    "a.go" + suffix + "sub/b.go" + suffix,
		"sub/b.go": "sub/b.go" + suffix,
	} {
		var out strings.Builder
		count, err := report(&out, []string{path})
		require.NoError(t, err)
		assert.Equal(t, want, out.String())
		assert.Equal(t, strings.Count(want, "\n"), count)
	}

	_, err := report(&strings.Builder{}, []string{"missing"})
	assert.ErrorIs(t, err, os.ErrNotExist)
	require.NoError(t, os.WriteFile("a.go", []byte("not Go"), 0o600))
	_, err = report(&strings.Builder{}, []string{"."})
	assert.ErrorContains(t, err, "a.go:1:1")
}
