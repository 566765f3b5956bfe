package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/iceberg/store"
	"serac/internal/testbed"
)

// These tests are of replies that no emulator gives.

const azureOrigin = "abfss://lake@serac.dfs.core.windows.net"

// answering points all three SDKs at a handler, and returns its URL.
func answering(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	address := server.Listener.Addr().String()
	testbed.PointAzureAt(t, address)
	for name, value := range map[string]string{
		"STORAGE_EMULATOR_HOST": address, "GCE_METADATA_HOST": address, "GOOGLE_APPLICATION_CREDENTIALS": "",
		"AWS_ACCESS_KEY_ID": "own", "AWS_SECRET_ACCESS_KEY": "hunter2",
		"AWS_REGION": "us-east-1", "AWS_ENDPOINT_URL": server.URL, "AWS_MAX_ATTEMPTS": "1",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	return server.URL
}

// vendedAt returns a warehouse with the folder t in a bucket.
func vendedAt(t *testing.T, origin string, answers ...map[string]string) *Warehouse {
	w := &Warehouse{root: "file:///unused"}
	w.Vend(origin+"/t", vending(new(atomic.Int64), answers...))
	t.Cleanup(func() { w.Unvend(origin + "/t") })
	return w
}

func secrets(endpoint, secret string) map[string]string {
	return map[string]string{
		"s3.endpoint":          endpoint,
		"s3.path-style-access": "true",
		"s3.region":            "eu-north-1",
		"s3.access-key-id":     "key",
		"s3.secret-access-key": secret,
		"s3.session-token":     secret,
		"gcs.oauth2.token":     secret,
		"adls.sas-token.serac.dfs.core.windows.net": "sv=1&sig=" + secret,
	}
}

func TestOnlyTheStoresWordMakesAFileLost(t *testing.T) {
	const hangUp = 0
	for _, c := range []struct {
		origin          string
		status          int
		code            string
		lost, forbidden bool
	}{
		{"s3://lake", 404, "NoSuchKey", true, false},
		{"s3://lake", 404, "NoSuchBucket", true, false},
		{"s3://lake", 301, "PermanentRedirect", false, false},
		{"s3://lake", 403, "InvalidAccessKeyId", false, true},
		{"s3://lake", 400, "ExpiredToken", false, true},
		{"s3://lake", hangUp, "", false, false},
		{"gs://lake", 404, "", true, false},
		{"gs://lake", 401, "", false, true},
		{"gs://lake", 403, "", false, true},
		{"gs://lake", hangUp, "", false, false},
		{azureOrigin, 404, "BlobNotFound", true, false},
		{azureOrigin, 404, "", false, false},
		{azureOrigin, 404, "ResourceNotFound", false, true},
		{azureOrigin, 403, "AuthorizationPermissionMismatch", false, true},
		// Gocloud takes any error with these words for a missing file.
		{azureOrigin, 400, "no such host", false, false},
		{azureOrigin, hangUp, "", false, false},
	} {
		t.Run(fmt.Sprint(c.origin, " ", c.status, " ", c.code), func(t *testing.T) {
			endpoint := answering(t, func(w http.ResponseWriter, _ *http.Request) {
				if c.status == hangUp {
					panic(http.ErrAbortHandler)
				}
				w.Header().Set("x-ms-error-code", c.code)
				w.WriteHeader(c.status)
				_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", c.code)
			})
			w := vendedAt(t, c.origin, secrets(endpoint, "hunter2"))
			_, err := w.Read(t.Context(), c.origin+"/t/f")
			require.Error(t, err)
			require.Equal(t, []bool{c.lost, c.forbidden}, []bool{IsLost(err), IsForbidden(err)}, err)
			require.NotErrorIs(t, err, io.EOF)
			require.NotContains(t, fmt.Sprintf("%v %+[1]v", err), "hunter2")
			if c.origin == "s3://lake" {
				_, err = w.List(t.Context(), c.origin+"/t")
				require.Error(t, err, "a listing does not just end")
			}
		})
	}
}

func TestMissingCredentialsAreNoLostFile(t *testing.T) {
	answering(t, func(http.ResponseWriter, *http.Request) { t.Error("a request without credentials") })
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "absent.json"))
	t.Setenv("AZURE_STORAGE_KEY", "")
	for address, advice := range map[string]string{
		"gs://lake":     "set GOOGLE_APPLICATION_CREDENTIALS",
		"azblob://lake": "set AZURE_STORAGE_KEY",
	} {
		_, err := Open(t.Context(), address)
		require.ErrorContains(t, err, advice)
		require.False(t, IsLost(err), err)
	}
}

func TestAReadOnlyBucketIsRefused(t *testing.T) {
	endpoint := answering(t, func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.Method != http.MethodGet:
			w.WriteHeader(http.StatusForbidden)
		case strings.HasPrefix(request.URL.Path, "/storage/"):
			_, _ = io.WriteString(w, "{}")
		default:
			_, _ = io.WriteString(w, "<EnumerationResults><Blobs/></EnumerationResults>")
		}
	})
	for _, address := range []string{
		"s3://lake?use_path_style=true&endpoint=" + endpoint, "gs://lake", "azblob://lake",
	} {
		_, err := Open(t.Context(), address)
		require.Error(t, err)
		require.Regexp(t, `cannot be used: write .*; give Serac credentials`, err.Error())
	}
}

func TestAStoreThatIsDownIsAwaited(t *testing.T) {
	var isBack, wasWritten atomic.Bool
	endpoint := answering(t, func(w http.ResponseWriter, request *http.Request) {
		if !isBack.Load() {
			panic(http.ErrAbortHandler)
		}
		if request.Method == http.MethodPut {
			wasWritten.Store(true)
		}
		_, _ = io.WriteString(w, "<ListBucketResult/>")
	})
	w, err := Open(t.Context(), "s3://lake?use_path_style=true&endpoint="+endpoint)
	require.NoError(t, err)
	require.ErrorContains(t, w.startError, "that the store is up")
	isBack.Store(true)
	w.AwaitStore(t.Context())
	require.True(t, wasWritten.Load())
}

func TestEachRequestHasTheVendedCredentials(t *testing.T) {
	for origin, header := range map[string]string{
		"s3://lake": "X-Amz-Security-Token",
		"gs://lake": "Authorization",
		azureOrigin: "",
	} {
		var mu sync.Mutex
		var seen []string
		endpoint := answering(t, func(w http.ResponseWriter, request *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			seen = append(seen,
				strings.TrimPrefix(cmp.Or(request.Header.Get(header), request.URL.Query().Get("sig")), "Bearer "))
			if origin == "s3://lake" {
				assert.Contains(t, request.Header.Get("Authorization"), "/eu-north-1/s3/")
			}
			w.WriteHeader(http.StatusForbidden)
		})
		_, err := vendedAt(t, origin, secrets(endpoint, "old"), secrets(endpoint, "new")).
			Read(t.Context(), origin+"/t/f")
		require.True(t, IsForbidden(err), err)
		mu.Lock()
		require.Equal(t, []string{"old", "new"}, seen, origin)
		mu.Unlock()
	}
}

func TestEachStoresExpiryIsHeeded(t *testing.T) {
	endpoint := answering(t, func(http.ResponseWriter, *http.Request) { t.Error("a request for nothing") })
	// The simulated clock starts an hour before this.
	end := time.Date(2000, 1, 1, 1, 0, 0, 0, time.UTC)
	for _, c := range []struct{ origin, property, value string }{
		{"s3://lake", "s3.session-token-expires-at-ms", fmt.Sprint(end.UnixMilli())},
		{"gs://lake", "gcs.oauth2.token-expires-at", fmt.Sprint(end.UnixMilli())},
		{azureOrigin, "adls.sas-token-expires-at-ms.serac.dfs.core.windows.net", fmt.Sprint(end.UnixMilli())},
		{azureOrigin, "adls.sas-token.serac.dfs.core.windows.net", "sig=x&se=2000-01-01T01%3A00%3A00Z"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int64
			vended := secrets(endpoint, "x")
			vended[c.property] = c.value
			lease := new(store.Clouds).NewLease(c.origin, vending(&calls, vended))
			for _, step := range []struct{ minutes, calls int64 }{{0, 1}, {54, 1}, {2, 2}} {
				time.Sleep(time.Duration(step.minutes) * time.Minute)
				_, err := lease.Bucket(t.Context())
				require.NoError(t, err)
				require.Equal(t, step.calls, calls.Load(), c.property)
			}
		})
	}
}

func TestAHierarchicalFolderIsEmptiedFirst(t *testing.T) {
	deleted := make(chan string, 2)
	endpoint := answering(t, func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodDelete {
			deleted <- request.URL.Path
			w.WriteHeader(http.StatusAccepted)
			return
		}
		const blob = "<Blob><Name>%s</Name><Properties>" +
			"<Last-Modified>%s</Last-Modified><Content-Length>0</Content-Length></Properties></Blob>"
		now := time.Now().UTC().Format(http.TimeFormat)
		_, _ = fmt.Fprintf(w, "<EnumerationResults><Blobs>"+blob+blob+"</Blobs></EnumerationResults>", "t/data", now,
			"t/data/f", now)
	})
	require.NoError(t, vendedAt(t, azureOrigin, secrets(endpoint, "x")).DeleteFolder(t.Context(), azureOrigin+"/t"))
	require.Equal(t, []string{"/serac/lake/t/data/f", "/serac/lake/t/data"}, []string{<-deleted, <-deleted})
}

func TestBadCloudAddressesAreRefused(t *testing.T) {
	answering(t, func(http.ResponseWriter, *http.Request) { t.Error("a request for a bad address") })
	for address, cause := range map[string]string{
		"s3://lake?secret=hunter2": "unknown query parameter", "s3://lake/a//b": "empty part",
		"s3://lake/a/../b": "empty part", "s3://lake/a%0Ab": "misread",
		"gs://lake?key=hunter2": "takes no parameters", "gs://hunter2@lake": "must not hold credentials",
		"azblob://lake?sig=hunter2": "AZURE_STORAGE_SAS_TOKEN",
		"azblob://lake/100%25":      "misread", "azblob://lake?localemu=perhaps": "localemu",
		"abfss://lake:hunter2@serac.dfs.core.windows.net": "must not hold credentials",
		"abfss://serac.dfs.core.windows.net/lake":         "container@account",
	} {
		_, err := Open(t.Context(), address)
		require.ErrorContains(t, err, cause, address)
		require.NotContains(t, err.Error(), "hunter2")
	}
	err := vendedAt(t, azureOrigin, nil).Write(t.Context(), azureOrigin+"/t/a%20b", nil)
	require.ErrorContains(t, err, "misread")
	t.Setenv("AZURE_STORAGE_ACCOUNT", "")
	_, err = Open(t.Context(), "azblob://lake")
	require.ErrorContains(t, err, "name the storage account")
}

// Opening a bucket sends no request, so this can name Azure's own hosts.
func TestAzuresLocations(t *testing.T) {
	for _, c := range []struct{ address, connection, origin, host string }{
		{"azblob://lake?storage_account=shop", "", "abfss://lake@shop.dfs.core.windows.net", ""},
		{"abfss://lake@shop.dfs.core.windows.net", "", "abfss://lake@shop.dfs.core.windows.net", ""},
		{"azblob://lake?storage_account=shop&domain=blob.core.chinacloudapi.cn", "",
			"abfss://lake@shop.dfs.core.chinacloudapi.cn", "shop.blob.core.chinacloudapi.cn"},
		{
			"azblob://lake",
			"DefaultEndpointsProtocol=https;AccountName=shop;" +
				"AccountKey=a2V5;EndpointSuffix=core.windows.net",
			"abfss://lake@shop.dfs.core.windows.net", "",
		},
		{"azblob://lake", "BlobEndpoint=https://shop.blob.core.windows.net/;SharedAccessSignature=sv=1&sig=x",
			"abfss://lake@shop.dfs.core.windows.net", ""},
	} {
		testbed.PointAzureAt(t, "")
		for _, name := range []string{"ACCOUNT", "KEY", "PROTOCOL", "IS_LOCAL_EMULATOR"} {
			t.Setenv("AZURE_STORAGE_"+name, "")
		}
		t.Setenv("AZURE_STORAGE_CONNECTION_STRING", c.connection)
		w := &Warehouse{}
		require.NoError(t, w.connect(t.Context(), c.address))
		require.Equal(t, c.origin+"/f", w.Location("f"))
		require.Equal(t, []string{"shop", c.host}, []string{
			w.ReaderProperties()["adls.account-name"], w.ReaderProperties()["adls.account-host"],
		})
	}
	_, err := new(store.Clouds).NewLease("abfss://lake@shop.dfs.invalid",
		func(context.Context) (store.Properties, error) { return nil, nil }).Bucket(t.Context())
	require.ErrorContains(t, err, "not allowed", "a catalog cannot lead Serac's token to another host")
}
