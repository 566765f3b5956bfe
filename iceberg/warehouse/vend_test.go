package warehouse

import (
	"context"
	"fmt"
	"net/http/httptrace"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

// vending answers with the given properties in turn, and then always with the last.
func vending(calls *atomic.Int64, answers ...map[string]string) func(context.Context) (map[string]string, error) {
	return func(context.Context) (map[string]string, error) {
		return answers[min(int(calls.Add(1)), len(answers))-1], nil
	}
}

// limitedToLake opens a warehouse whose own credentials do not reach the annex.
func limitedToLake(t *testing.T, cloud testbed.Cloud) *Warehouse {
	cloud.LimitTo(t, "lake")
	return open(t, cloud.Warehouse("root"))
}

func aVendedFolderIsInside(t *testing.T, cloud testbed.Cloud) {
	ctx := t.Context()
	w := limitedToLake(t, cloud)
	folder := cloud.Origin("annex") + "/a/t"
	content := noise(10)
	require.ErrorContains(t, w.Write(ctx, folder+"/f", content), "outside the warehouse")
	var calls atomic.Int64
	w.Vend(folder+"/", vending(&calls, cloud.Vended("annex")))
	require.Zero(t, calls.Load())
	require.NoError(t, w.Write(ctx, folder+"/data/f", content))
	w.Vend(folder, vending(&calls, cloud.Vended("annex")))
	hadoops := strings.NewReplacer("s3:", "s3a:", "abfss:", "wasbs:", ".dfs.", ".blob.").Replace(folder)
	requireStored(t, w, hadoops+"/data/f", content)
	require.Equal(t, []string{folder + "/data/f"}, listed(t, w, folder))
	for _, outside := range []string{folder + "2/f", cloud.Origin("annex") + "/a/f", folder + "/../f"} {
		require.ErrorContains(t, w.Write(ctx, outside, content), "outside the warehouse")
	}
	require.NoError(t, w.DeleteFolder(ctx, folder))
	require.Empty(t, listed(t, w, folder))
	require.EqualValues(t, 1, calls.Load())
	w.Unvend(folder)
	require.ErrorContains(t, w.Write(ctx, folder+"/f", content), "outside the warehouse")
}

func vendedCredentialsComeFirst(t *testing.T, cloud testbed.Cloud) {
	ctx := t.Context()
	w := limitedToLake(t, cloud)
	location := w.Location("t/f")
	require.NoError(t, w.Write(ctx, location, nil))
	w.Vend(w.Location("t"), vending(new(atomic.Int64), cloud.Vended("annex")))
	_, unread := w.Read(ctx, location)
	for _, err := range []error{
		unread, w.Write(ctx, location, nil), w.Delete(ctx, location), w.DeleteFolder(ctx, w.Location("t")),
	} {
		require.True(t, IsForbidden(err) && !IsLost(err), err)
		require.NotRegexp(t, `secret-|-secret|sig=`, err.Error())
	}
	require.NoError(t, w.Write(ctx, w.Location("beside"), nil))
}

func ownCredentialsAreTheFallback(t *testing.T, cloud testbed.Cloud) {
	ctx := t.Context()
	w := limitedToLake(t, cloud)
	lake := cloud.Origin("lake")
	annex := cloud.Origin("annex")
	w.Vend(lake+"/elsewhere", vending(new(atomic.Int64), nil))
	require.NoError(t, w.Write(ctx, lake+"/elsewhere/f", nil))
	w.Vend(annex, vending(new(atomic.Int64), nil, cloud.Vended("annex")))
	require.True(t, IsForbidden(w.Write(ctx, annex+"/f", nil)))
	require.NoError(t, w.Write(ctx, annex+"/f", nil), "the denial has the catalog asked again")
	require.Contains(t, listed(t, w, annex), annex+"/f")
}

func aDeniedUploadGoesOn(t *testing.T, cloud testbed.Cloud) {
	for _, size := range []int{10, 4 * partBytes} {
		w := open(t, t.TempDir())
		folder := cloud.Origin("annex") + "/b"
		var calls atomic.Int64
		w.Vend(folder, vending(&calls, cloud.Vended("lake"), cloud.Vended("annex")))
		require.NoError(t, w.Write(t.Context(), folder+"/f", noise(size)))
		requireStored(t, w, folder+"/f", noise(size))
		require.EqualValues(t, 2, calls.Load())
	}
}

func aThousandFoldersShareConnections(t *testing.T, cloud testbed.Cloud) {
	const folders = 1000
	var calls, reuses atomic.Int64
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		GotConn: func(connection httptrace.GotConnInfo) {
			if connection.Reused {
				reuses.Add(1)
			}
		},
	})
	w := open(t, t.TempDir())
	for i := range folders {
		folder := fmt.Sprint(cloud.Origin("annex"), "/many/", i)
		w.Vend(folder, vending(&calls, cloud.Vended("annex")))
		_, err := w.Read(ctx, folder+"/f")
		require.True(t, isMissing(err), err)
	}
	require.EqualValues(t, folders, calls.Load())
	require.Greater(t, reuses.Load(), int64(folders*9/10))
}

func TestACatalogCannotVendALocalFolder(t *testing.T) {
	w := open(t, t.TempDir())
	elsewhere := t.TempDir()
	for _, folder := range []string{"file://" + elsewhere, w.Location("t"), "hdfs://127.0.0.1/t"} {
		w.Vend(folder, vending(new(atomic.Int64), nil))
	}
	require.ErrorContains(t, w.Write(t.Context(), "file://"+elsewhere+"/f", nil), "outside the warehouse")
	require.ErrorContains(t, w.Write(t.Context(), "hdfs://127.0.0.1/t/f", nil), "is not a bucket of")
	require.NoError(t, w.Write(t.Context(), w.Location("t/f"), nil))
	require.FileExists(t, filepath.Join(w.dir, "t", "f"))
}
