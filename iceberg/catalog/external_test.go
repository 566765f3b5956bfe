package catalog

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/internal/icebergtest"
	"serac/internal/catalogdb"
	"serac/internal/pgerror"
	"serac/internal/testbed/restcatalog"
)

// withRESTCatalog returns a catalog with the tables a and b.
func withRESTCatalog(t *testing.T, endpoints ...string) (*Catalog, *restcatalog.Catalog) {
	server := restcatalog.Start(t)
	server.Endpoints = endpoints
	c := newCatalog(t, t.TempDir())
	require.NoError(t, c.Connect(t.Context(), server.URL))
	create(t, c, "a")
	create(t, c, "b")
	return c, server
}

func tableNames(t *testing.T, c *Catalog) (names []string) {
	state, err := c.State(t.Context())
	require.NoError(t, err)
	for name := range state.Names() {
		names = append(names, name.Table)
	}
	return slices.Sorted(slices.Values(names))
}

// blamed returns "" unless the error is one table's.
func blamed(err error) string {
	if failure, ok := errors.AsType[*iceberg.TableError](err); ok {
		return failure.Name.Table
	}
	return ""
}

func TestGzippedMetadataIsRead(t *testing.T) {
	c, _ := withRESTCatalog(t)
	for _, word := range []string{"one", "two"} {
		commitOne(t, c, icebergtest.Adding(t, load(t, c, "a"), word))
	}
	require.Contains(t, load(t, c, "a").MetadataLocation(), ".gz.")
	require.ElementsMatch(t, []string{"one", "two"}, icebergtest.Words(t, load(t, c, "a")))
}

func TestATableIsLetGoOnlyIfTheCatalogShowsThatItIsGone(t *testing.T) {
	c, server := withRESTCatalog(t)
	b := icebergtest.Name("b")
	for _, reply := range []struct{ suffix, kind string }{
		{"", "NoSuchWarehouseException"}, {"", "NotFoundException"},
		{"", ""}, {"/tables/b", ""}, {"/tables/b", "NoSuchKeyException"},
	} {
		server.Refuse(http.MethodGet, reply.suffix, http.StatusNotFound, reply.kind)
		err := c.Follow(t.Context(), b)
		require.True(t, IsRefusal(err), reply)
		require.Equal(t, reply.suffix != "", blamed(err) == "b", reply)
		require.Equal(t, []string{"a", "b"}, tableNames(t, c), reply)
	}
	server.Intercept(nil)
	server.Forget("n", "b")
	require.NoError(t, c.Follow(t.Context(), b))
	require.Equal(t, []string{"a"}, tableNames(t, c))

	server.Refuse(http.MethodGet, "", http.StatusNotFound, "NoSuchTableException")
	require.NoError(t, c.Follow(t.Context(), icebergtest.Name("a")))
	require.Empty(t, tableNames(t, c))
}

func TestARefusedCommitIsTheTablesFaultIfOthersAreTaken(t *testing.T) {
	// The server lists transactions, and has none.
	c, server := withRESTCatalog(t, "POST /v1/{prefix}/transactions/commit")
	commitBoth := func() error {
		_, err := c.Commit(t.Context(), []iceberg.Change{
			icebergtest.Adding(t, load(t, c, "a"), "x"), icebergtest.Adding(t, load(t, c, "b"), "x"),
		}, nothingMore)
		return err
	}
	require.NoError(t, commitBoth())

	server.Refuse(http.MethodPost, "", http.StatusForbidden, "ForbiddenException")
	err := commitBoth()
	require.True(t, IsRefusal(err))
	require.Empty(t, blamed(err))

	server.Refuse(http.MethodPost, "/tables/b", http.StatusForbidden, "ForbiddenException")
	err = c.Follow(t.Context(), icebergtest.Name("a"), icebergtest.Name("b"))
	require.Equal(t, "b", blamed(err))
	require.ErrorContains(t, err, `table "n.b": the catalog refuses: 403`)
	require.NoError(t, c.Follow(t.Context(), icebergtest.Name("a")))
	commitOne(t, c, icebergtest.Adding(t, load(t, c, "a"), "y"))

	var refused atomic.Bool
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		once := r.Method == http.MethodPost && refused.CompareAndSwap(false, true)
		if once {
			w.WriteHeader(http.StatusForbidden)
		}
		return once
	})
	require.NoError(t, c.Follow(t.Context(), icebergtest.Name("b")), "a refusal that passes stops no table")
	require.Len(t, icebergtest.Words(t, load(t, c, "b")), 2)
}

func TestARefusedTableIsNamed(t *testing.T) {
	c, server := withRESTCatalog(t)
	server.Refuse(http.MethodPost, "/tables", http.StatusBadRequest, "BadRequestException")
	version, err := iceberg.NewTable(c.Warehouse, icebergtest.Name("c"), load(t, c, "a").Columns)
	require.NoError(t, err)
	require.Equal(t, "c", blamed(c.Create(t.Context(), []*iceberg.Table{version}, nothingMore)))
}

func TestARenameThatIsNotOfferedChangesNothing(t *testing.T) {
	requireRefused := func(c *Catalog) {
		t.Helper()
		a := load(t, c, "a")
		b := load(t, c, "b")
		renames := Revision{
			Removed: []*iceberg.Table{a, b},
			Added:   []*iceberg.Table{a.Renamed(icebergtest.Name("x")), b.Renamed(icebergtest.Name("y"))},
		}
		err := c.Revise(t.Context(), renames, nothingMore)
		require.Equal(t, pgerror.ObjectNotInPrerequisiteState, pgerror.From(err, "").Code, err)
		require.Regexp(t, `table "n.[ab]" cannot be renamed`, err.Error())
		require.NoError(t, c.followAll(t.Context()))
		require.Equal(t, []string{"a", "b"}, tableNames(t, c))
	}
	c, _ := withRESTCatalog(t, "GET /v1/{prefix}/namespaces")
	requireRefused(c)

	c, server := withRESTCatalog(t)
	for _, status := range []int{400, 403, 404, 405, 406, 501} {
		var renames atomic.Int64
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			isSecond := strings.HasSuffix(r.URL.Path, "/rename") && renames.Add(1) == 2
			if isSecond {
				w.WriteHeader(status)
			}
			return isSecond
		})
		requireRefused(c)
	}
	for kind, status := range map[string]int{"NoSuchTableException": 404, "UnsupportedOperationException": 500} {
		server.Refuse(http.MethodPost, "/rename", status, kind)
		requireRefused(c)
	}
}

func TestAnotherCatalogThatWasAwayAtTheStartIsStillChecked(t *testing.T) {
	before, _ := withRESTCatalog(t)
	other := restcatalog.Start(t)
	other.Intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	c := New(before.local.db, before.Warehouse)
	require.NoError(t, c.Connect(t.Context(), other.URL))
	require.NoError(t, c.Revise(t.Context(), Revision{}, nothingMore), "roles and heap tables need no catalog")

	other.Intercept(nil)
	require.ErrorContains(t, c.followAll(t.Context()), "the --catalog that it had")
	require.ErrorContains(t, c.Follow(t.Context(), icebergtest.Name("a")), "the --catalog that it had")
	require.Equal(t, []string{"a", "b"}, tableNames(t, c))
}

func TestAnotherEngineCommitsBetweenRecordAndPublish(t *testing.T) {
	c, server := withRESTCatalog(t)
	other := newCatalog(t, c.Warehouse.Dir())
	require.NoError(t, other.Connect(t.Context(), server.URL))
	overtaken := func(name string, overtake func(*iceberg.Table)) error {
		change := icebergtest.Adding(t, load(t, c, name), "ours")
		commit, err := c.PrepareCommit(t.Context(), []iceberg.Change{change})
		require.NoError(t, err)
		require.NoError(t, catalogdb.Transact(t.Context(), c.local.db, commit.Record))
		theirs, err := other.Latest(t.Context(), change.Table.Name)
		require.NoError(t, err)
		overtake(theirs)
		_, err = commit.Publish(t.Context())
		return err
	}

	require.NoError(t, overtaken("a", func(theirs *iceberg.Table) {
		options := iceberg.Options{Properties: map[string]*string{"gc.enabled": new("false")}}
		require.NoError(t, other.SetOptions(t.Context(), theirs, options))
	}))
	require.Equal(t, []string{"ours"}, icebergtest.Words(t, load(t, c, "a")))
	require.Equal(t, "false", load(t, c, "a").Property("gc.enabled"))

	err := overtaken("b", func(theirs *iceberg.Table) { commitOne(t, other, icebergtest.Adding(t, theirs, "theirs")) })
	require.ErrorIs(t, err, iceberg.ErrConflict)
	require.Equal(t, []string{"theirs"}, icebergtest.Words(t, load(t, c, "b")))
	require.Equal(t, iceberg.Changed, load(t, c, "b").Snapshots().Lineage())
}
