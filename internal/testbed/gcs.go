package testbed

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// gcs is fake-gcs-server. That admits everyone, so a proxy issues tokens and checks them.
type gcs struct{ endpoint string }

func startGCS(t testing.TB) *gcs {
	t.Helper()
	dir := t.TempDir()
	emulator := fmt.Sprintf("127.0.0.1:%d", FreePorts(t, 1)[0])
	proxy := httptest.NewServer(
		guardGCS(t, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: emulator})))
	t.Cleanup(proxy.Close)
	for _, bucket := range []string{"lake", "annex"} {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "buckets", bucket), 0o700))
	}
	host, port, _ := strings.Cut(emulator, ":")
	command := exec.Command(Program(t, "emulators", "fake-gcs-server"), "-scheme=http", "-host="+host, "-port="+port,
		"-backend=memory",
		"-data="+filepath.Join(dir, "buckets"), "-external-url="+proxy.URL, "-log-level=error")
	process := Start(t, command, filepath.Join(dir, "log"), func() bool {
		return status(t, http.MethodGet, "http://"+emulator+"/storage/v1/b/lake") == http.StatusOK
	})
	t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	g := &gcs{proxy.URL}
	t.Setenv("STORAGE_EMULATOR_HOST", proxy.Listener.Addr().String())
	t.Setenv("GCE_METADATA_HOST", proxy.Listener.Addr().String())
	g.LimitTo(t, "*")
	return g
}

var gcsBucket = regexp.MustCompile(`^(?:/upload|/download)?/storage/v1/b/([^/]+)`)

func guardGCS(t testing.TB, emulator http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		bucket := gcsBucket.FindStringSubmatch(request.URL.Path)
		switch token := request.Header.Get("Authorization"); {
		case request.URL.Path == "/token":
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"access_token": "secret-for-%s", "token_type": "Bearer", "expires_in": 3600}`,
				request.FormValue("refresh_token"))
		case bucket == nil:
			t.Errorf("a request for %s, which is not of Cloud Storage's JSON API", request.URL.Path)
			http.NotFound(w, request)
		case token == "Bearer secret-for-*" || token == "Bearer secret-for-"+bucket[1]:
			emulator.ServeHTTP(w, request)
		default:
			http.Error(w, `{"error": {"code": 403, "message": "Permission denied on resource (or it may not exist)."}}`,
				http.StatusForbidden)
		}
	}
}

func (g *gcs) Warehouse(prefix string) string { return "gs://lake/" + prefix }

func (g *gcs) Origin(bucket string) string { return "gs://" + bucket }

func (g *gcs) Vended(bucket string) map[string]string {
	return map[string]string{
		"gcs.oauth2.token":            "secret-for-" + bucket,
		"gcs.oauth2.token-expires-at": fmt.Sprint(time.Now().Add(time.Hour).UnixMilli()),
		"gcs.service.host":            g.endpoint,
	}
}

func (g *gcs) LimitTo(t testing.TB, bucket string) {
	path := filepath.Join(t.TempDir(), "credentials.json")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil,
		`{"type": "authorized_user", "client_id": "test", "client_secret": "test", "refresh_token": `+
			`%q, "token_uri": "%s/token"}`, bucket, g.endpoint), 0o600))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", path)
}
