package cache

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/internal/icebergtest"
	"serac/iceberg/layout"
	"serac/iceberg/warehouse"
)

func TestTheDeleteCacheIsBounded(t *testing.T) {
	var cache deleteCache
	var deletes iceberg.Deletes
	deletes.Add(strings.Repeat("x", 1<<20), 0)
	for i := range 2 * deleteCacheBytes >> 20 {
		cache.put(fmt.Sprint(i), deletes)
	}
	require.Len(t, cache.contents, deleteCacheBytes/memoryBytes(deletes))
}

// remoteWarehouse is a bucket of a fake S3 that keeps its objects in memory, and counts the reads of data files.
func remoteWarehouse(t *testing.T, reads *atomic.Int64) *warehouse.Warehouse {
	var objects sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stored, _ := objects.Load(r.URL.Path)
		content, found := stored.([]byte)
		switch {
		case r.Method == http.MethodPut:
			content, _ = io.ReadAll(r.Body)
			objects.Store(r.URL.Path, content)
		case !found:
			_, _ = io.WriteString(w, "<ListBucketResult/>")
		default:
			if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".parquet") {
				reads.Add(1)
			}
			http.ServeContent(w, r, "", time.Now(), bytes.NewReader(content))
		}
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_REGION": "us-east-1",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	return icebergtest.Open(t, "s3://lake?use_path_style=true&endpoint="+server.URL)
}

func TestTheLeastRecentlyUsedFileIsEvicted(t *testing.T) {
	var reads atomic.Int64
	table := icebergtest.NewWith(t, remoteWarehouse(t, &reads), icebergtest.WordColumns, layout.Layout{})
	a := icebergtest.Adding(t, table, "a").Data
	b := icebergtest.Adding(t, table, "b").Data
	c := icebergtest.Adding(t, table, "c").Data
	cache, err := New(table.Warehouse, t.TempDir(), a[0].Bytes()*5/2)
	require.NoError(t, err)
	for i, step := range []struct {
		files []iceberg.File
		reads int64
	}{{a, 1}, {b, 2}, {a, 2}, {c, 3}, {a, 3}, {b, 4}} {
		paths, release, err := cache.Pin(t.Context(), step.files)
		require.NoError(t, err)
		require.FileExists(t, paths[0])
		require.Equal(t, step.reads, reads.Load(), "step %d", i)
		release()
	}
	_, _, err = cache.Pin(t.Context(), slices.Concat(a, b, c))
	require.ErrorIs(t, err, ErrFull)
	_, _, err = cache.Pin(t.Context(), slices.Concat(b, c))
	require.NoError(t, err, "a failure leaves nothing pinned")
}
