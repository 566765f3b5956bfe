package task

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
)

func TestAPanicIsItsGroupsError(t *testing.T) {
	group, ctx := WithContext(t.Context())
	group.Go(func() error { panic("a bug") })
	group.Go(func() error {
		<-ctx.Done()
		return ctx.Err()
	})
	require.Equal(t, pgerror.InternalError, pgerror.From(group.Wait(), "").Code)
}

func TestALoopStartsAgainAfterAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var background Background
		starts := 0
		background.Go(func() { panic("a bug") })
		background.Supervise(t.Context(), func(context.Context) {
			starts++
			if starts < 3 {
				panic("a bug")
			}
		})
		background.Wait()
		require.Equal(t, 3, starts)
	})
}

// startsGoroutines reports whether a node is a go statement, or names one of the libraries' ways to one.
func startsGoroutines(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.GoStmt:
		return true
	case *ast.SelectorExpr:
		from, isName := node.X.(*ast.Ident)
		return isName && (from.Name == "errgroup" || from.Name == "sync" && node.Sel.Name == "WaitGroup")
	default:
		return false
	}
}

func TestNoOtherPackageStartsAGoroutine(t *testing.T) {
	files := token.NewFileSet()
	var found []string
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".tools", "task", "testbed", "regress"}, entry.Name()):
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if startsGoroutines(node) {
				found = append(found, files.Position(node.Pos()).String())
			}
		}
		return nil
	})
	require.NoError(t, err)
	require.Greater(t, files.Base(), 1, "no file was read")
	require.Empty(t, found)
}
