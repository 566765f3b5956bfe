package warehouse

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	_ "serac/iceberg/store/azure"
	_ "serac/iceberg/store/gcs"
	"serac/internal/testbed"
)

var emulators = flag.Bool("stores", false, "also test the emulators of Google Cloud Storage and Azure")

func open(t *testing.T, address string) *Warehouse {
	w, err := Open(t.Context(), address)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.Close()) })
	return w
}

func TestAFolder(t *testing.T) {
	filesAreWholeOrAbsent(t, open(t, filepath.Join(t.TempDir(), "with space")))
}

func TestStores(t *testing.T) {
	clouds := testbed.StartClouds(t, *emulators)
	for name, test := range map[string]func(*testing.T, testbed.Cloud){
		"files": func(t *testing.T, cloud testbed.Cloud) {
			filesAreWholeOrAbsent(t, open(t, cloud.Warehouse("files")))
		},
		"start":              aBadStartIsExplained,
		"pages":              listingsHaveManyPages,
		"vended elsewhere":   aVendedFolderIsInside,
		"vended in the root": vendedCredentialsComeFirst,
		"vended nothing":     ownCredentialsAreTheFallback,
		"vended anew":        aDeniedUploadGoesOn,
		"vended many":        aThousandFoldersShareConnections,
	} {
		for kind, cloud := range clouds {
			t.Run(name+"/"+kind, func(t *testing.T) { test(t, cloud) })
		}
	}
	if azure, started := clouds["azure"].(*testbed.Azure); started {
		t.Run("connection string/azure", func(t *testing.T) { aConnectionStringIsEnough(t, azure) })
	}
}

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // it never fails
	return content
}

func listed(t *testing.T, w *Warehouse, folder string) []string {
	locations, err := w.List(t.Context(), folder)
	require.NoError(t, err)
	return locations
}

func requireStored(t *testing.T, w *Warehouse, location string, content []byte) {
	t.Helper()
	stored, err := w.Read(t.Context(), location)
	require.NoError(t, err)
	require.True(t, bytes.Equal(content, stored))
}

func filesAreWholeOrAbsent(t *testing.T, w *Warehouse) {
	ctx := t.Context()
	require.Empty(t, listed(t, w, w.Location("a")))
	require.ErrorContains(t, w.Write(ctx, w.Location("a/__0x41__"), nil), "misread",
		"gocloud would store it under another name")
	folder := w.Location("a/b")
	location := folder + "/f"
	for _, size := range []int{0, 2*partBytes + 1, 100} {
		require.NoError(t, w.Write(ctx, location, noise(size)))
		requireStored(t, w, location, noise(size))
	}
	for _, size := range []int{10, 2*partBytes + 1} {
		abandoned, err := w.Create(ctx, folder+"/abandoned")
		require.NoError(t, err)
		_, err = abandoned.Write(noise(size))
		require.NoError(t, err)
		abandoned.Abandon()
	}
	require.Equal(t, []string{location}, listed(t, w, folder))
	_, err := w.Read(ctx, folder+"/abandoned")
	require.True(t, isMissing(err), err)

	part := make([]byte, 10)
	_, err = w.ReaderAt(ctx, location).ReadAt(part, 90)
	require.NoError(t, err)
	require.Equal(t, noise(100)[90:], part)
	for _, offset := range []int64{91, 100, 1000} {
		_, err = w.ReaderAt(ctx, location).ReadAt(part, offset)
		require.ErrorIs(t, err, ErrDamaged, offset)
	}
	for range 2 {
		require.NoError(t, w.Delete(ctx, location))
	}
	_, err = w.Read(ctx, location)
	require.True(t, isMissing(err) && !IsForbidden(err), err)
}

func aBadStartIsExplained(t *testing.T, cloud testbed.Cloud) {
	_, err := Open(t.Context(), strings.Replace(cloud.Warehouse("x"), "lake", "absent", 1))
	require.ErrorContains(t, err, "create the bucket")
	cloud.LimitTo(t, "annex")
	_, err = Open(t.Context(), cloud.Warehouse("x"))
	require.ErrorContains(t, err, "give Serac credentials")
	require.NotRegexp(t, `secret-|-secret|sig=`, err.Error())
}

func listingsHaveManyPages(t *testing.T, cloud testbed.Cloud) {
	if !*emulators {
		t.Skip("run make test-stores")
	}
	w := open(t, cloud.Warehouse("pages"))
	var writes errgroup.Group
	writes.SetLimit(ConcurrentRequests)
	var locations []string
	for i := range listPageSize + 1 {
		location := w.Location(fmt.Sprintf("t/%04d", i))
		locations = append(locations, location)
		writes.Go(func() error { return w.Write(t.Context(), location, []byte("x")) })
	}
	require.NoError(t, writes.Wait())
	require.NoError(t, w.Write(t.Context(), w.Location("t2/beside"), nil))
	require.Equal(t, locations, listed(t, w, w.Location("t")))
}

func aConnectionStringIsEnough(t *testing.T, azure *testbed.Azure) {
	for _, name := range []string{"ACCOUNT", "KEY", "DOMAIN", "PROTOCOL", "IS_LOCAL_EMULATOR"} {
		t.Setenv("AZURE_STORAGE_"+name, "")
	}
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", azure.ConnectionString())
	for _, address := range []string{azure.Warehouse("x"), azure.Origin("lake") + "/x"} {
		require.Equal(t, azure.Origin("lake")+"/x/f", open(t, address).Location("f"))
	}
	_, err := Open(t.Context(), azure.Warehouse("x")+"?storage_account=other")
	require.ErrorContains(t, err, "for another account")
}

func TestAFolderThatCannotBeMadeIsExplained(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	for _, dir := range []string{file, filepath.Join(file, "below")} {
		_, err := Open(t.Context(), dir)
		require.ErrorContains(t, err, "not a directory; let Serac read and write that folder")
	}
}

func TestHadoopsSpellingOfALocation(t *testing.T) {
	warehouse := open(t, t.TempDir())
	key, err := warehouse.pathFromRoot("file:" + warehouse.dir + "/a/b")
	require.NoError(t, err)
	require.Equal(t, "a/b", key)
}

func TestBadWarehousesAreRefused(t *testing.T) {
	for address, cause := range map[string]string{
		"s3://key:hunter2@bucket/x":       "credentials",
		"ftp://host/x":                    "must be a folder",
		"file://relative/path":            "must be a folder",
		filepath.Join(t.TempDir(), "a#b"): "misread",
		"s3://key:hunter2@bucket:x/":      "not a valid URL",
	} {
		_, err := Open(t.Context(), address)
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestALayerReadsItsBaseAndCannotDeleteThere(t *testing.T) {
	base := open(t, t.TempDir())
	layer := open(t, t.TempDir()).Over(base)
	require.NoError(t, base.Write(t.Context(), base.Location("f"), noise(3)))
	require.NoError(t, layer.Write(t.Context(), layer.Location("f"), noise(5)))
	require.ErrorContains(t, layer.Delete(t.Context(), base.Location("f")), "outside the warehouse")
	requireStored(t, layer, base.Location("f"), noise(3))
	requireStored(t, layer, layer.Location("f"), noise(5))
}
