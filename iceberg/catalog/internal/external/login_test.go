package external

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"
)

// startGate is a catalog that admits one token and one AWS key, and its token service.
func startGate(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Method == http.MethodPost &&
			(r.FormValue("client_id")+" "+r.FormValue("client_secret") == "me hush+/=" ||
				r.FormValue("refresh_token") == "hush"):
			_, _ = fmt.Fprint(w, `{"access_token": "hush", "token_type": "bearer"}`)
		case r.Header.Get("Authorization") == "Bearer hush" || isSigned(r):
			_, _ = fmt.Fprintf(w, `{"overrides": {"prefix": %q}}`, r.FormValue("warehouse"))
		default:
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, r.FormValue("client_secret"))
		}
	}))
	t.Cleanup(server.Close)
	google, err := json.Marshal(map[string]string{
		"type":          "authorized_user",
		"client_id":     "g",
		"client_secret": "g",
		"refresh_token": "hush",
		"token_uri":     server.URL + "/token",
	})
	require.NoError(t, err)
	googleFile := filepath.Join(t.TempDir(), "google.json")
	require.NoError(t, os.WriteFile(googleFile, google, 0o600))
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID":              "key",
		"AWS_SECRET_ACCESS_KEY":          "hush",
		"AWS_SESSION_TOKEN":              "",
		"AWS_REGION":                     "eu-west-1",
		"AWS_EC2_METADATA_DISABLED":      "true",
		"AWS_CONFIG_FILE":                os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE":    os.DevNull,
		"GOOGLE_APPLICATION_CREDENTIALS": googleFile,
	} {
		t.Setenv(name, value)
	}
	return server.URL
}

// isSigned signs the request again, as it has arrived.
func isSigned(r *http.Request) bool {
	again := httptest.NewRequestWithContext(r.Context(), r.Method, "http://"+r.Host+r.RequestURI, nil)
	again.Header = r.Header.Clone()
	again.Header.Del("Accept-Encoding")
	when, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if err == nil {
		err = v4.NewSigner().SignHTTP(r.Context(), aws.Credentials{AccessKeyID: "key", SecretAccessKey: "hush"}, again,
			r.Header.Get("X-Amz-Content-Sha256"), "s3tables", "eu-west-1", when)
	}
	return err == nil && again.Header.Get("Authorization") == r.Header.Get("Authorization")
}

func connect(t *testing.T, address string) (Connection, error) {
	connection, err := Open(t.Context(), address)
	if err != nil {
		return Connection{}, err
	}
	return connection, connection.Connect(t.Context())
}

func TestEachLogin(t *testing.T) {
	gate := startGate(t)
	for _, query := range []string{
		"token=hush", "token=Bearer%20hush", "credential=me:hush+/=",
		"credential=me:hush%2B%2F%3D&oauth2-server-uri=" + gate + "/elsewhere", "rest.auth.type=google",
		"rest.auth.type=sigv4&rest.signing-name=s3tables",
		"rest.sigv4-enabled=true&rest.signing-name=s3tables&rest.signing-region=eu-west-1",
	} {
		connection, err := connect(t, gate+"/api/v1/?warehouse=arn:aws:s3tables:eu-west-1:1:bucket/b&"+query)
		require.NoError(t, err, query)
		require.NotContains(t, connection.Identity, "hush")
		catalog, _ := connection.Catalog.(*rest)
		require.Equal(t, gate+"/api/v1/arn:aws:s3tables:eu-west-1:1:bucket/b", catalog.root)
	}
}

func TestARefusalNamesItsCauseAndNoSecret(t *testing.T) {
	gate := startGate(t)
	for address, cause := range map[string]string{
		gate:                                                     "401",
		gate + "?token=hush2":                                    "401",
		gate + "?rest.auth.type=sigv4":                           "401",
		gate + "?credential=me:hush":                             "invalid_client",
		gate + "?credential=me:x&hush":                           "unknown option",
		gate + "?credential=me:hush%":                            "percent-encode",
		gate + "?credential=me:hush#x":                           "percent-encode",
		gate + "?token=hush&credential=x":                        "two ways",
		gate + "?rest.auth.type=basic":                           "must be none",
		"glue://me:hush@?endpoint=" + gate:                       "glue://?region=",
		strings.Replace(gate, "http://", "thrift://me:hush@", 1): "must be postgres://",
	} {
		_, err := connect(t, address)
		require.ErrorContains(t, err, cause, address)
		require.NotContains(t, err.Error(), "hush")
	}
}
