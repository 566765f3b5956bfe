package external

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"serac/internal/outage"
)

// scriptedGlue gives its replies in turn, and the last one again and again.
type scriptedGlue struct {
	url string

	mu      sync.Mutex
	actions []string
	bodies  []string
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func exception(name string) http.HandlerFunc {
	return answer(http.StatusBadRequest, fmt.Sprintf(`{"__type": %q, "Message": "the reason"}`, name))
}

var (
	succeed = answer(http.StatusOK, "{}")
	// showTable has fields that Serac does not set, and must keep.
	showTable = answer(http.StatusOK, `{"Table": {
		"Name": "t", "VersionId": "7", "Owner": "", "Description": "kept", "TableType": "EXTERNAL_TABLE",
		"Parameters": {"table_type": "iceberg", "metadata_location": "s3://b/1.json", "serac.name": "\"Shop\".\"T\""},
		"StorageDescriptor": {"InputFormat": "kept"}}}`)
	shopT = Name{Namespace: "Shop", Table: "T"}
)

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func startGlue(t *testing.T, replies ...http.HandlerFunc) *scriptedGlue {
	s := &scriptedGlue{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/glue/aws4_request") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		body, _ := io.ReadAll(r.Body)
		reply := replies[min(len(s.actions), len(replies)-1)]
		s.actions = append(s.actions, strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue."))
		s.bodies = append(s.bodies, string(body))
		reply(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID":           "key",
		"AWS_SECRET_ACCESS_KEY":       "hush",
		"AWS_SESSION_TOKEN":           "hush",
		"AWS_REGION":                  "eu-west-1",
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_ENDPOINT_URL":            server.URL,
		"AWS_ENDPOINT_URL_GLUE":       "",
		// The SDK's own retries must stay off, whatever this says.
		"AWS_MAX_ATTEMPTS": "5",
	} {
		t.Setenv(name, value)
	}
	return s
}

func (s *scriptedGlue) requests() (actions, bodies []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.actions, s.bodies
}

func openCatalog(t *testing.T, address string) Connection {
	connection, err := Open(t.Context(), address)
	require.NoError(t, err)
	return connection
}

func versionAt(t *testing.T, location string) Version {
	schema := spec.NewSchema(0, spec.NestedField{ID: 1, Name: "id", Type: spec.PrimitiveTypes.Int64, Required: true})
	metadata, err := table.NewMetadata(schema, spec.UnpartitionedSpec, table.UnsortedSortOrder, "s3://b", nil)
	require.NoError(t, err)
	return Version{Location: location, Metadata: metadata}
}

func commitFrom(t *testing.T, catalog Catalog, location string) error {
	_, err := catalog.Commit(t.Context(), []Move{
		{Name: shopT, From: versionAt(t, location), To: versionAt(t, "s3://b/2.json")},
	})
	return err
}

func TestACommitToGlueNamesTheVersionThatItRead(t *testing.T) {
	server := startGlue(t, showTable, succeed)
	connection := openCatalog(t, "glue://123456789012")
	require.Equal(t, "glue eu-west-1 123456789012", connection.Identity)
	require.NoError(t, commitFrom(t, connection, "s3://b/1.json"))

	actions, bodies := server.requests()
	require.Equal(t, []string{"GetTable", "UpdateTable"}, actions)
	require.JSONEq(t, `{"CatalogId": "123456789012", "DatabaseName": "shop", "Name": "t"}`, bodies[0])
	require.JSONEq(t, `{
		"CatalogId": "123456789012", "DatabaseName": "shop", "VersionId": "7", "SkipArchive": true,
		"TableInput": {
			"Name": "t", "Description": "kept", "TableType": "EXTERNAL_TABLE",
			"Parameters": {
				"table_type": "iceberg", "serac.name": "\"Shop\".\"T\"",
				"metadata_location": "s3://b/2.json", "previous_metadata_location": "s3://b/1.json"
			},
			"StorageDescriptor": {"InputFormat": "kept", "Location": "s3://b", "Columns": [{
				"Name": "id", "Type": "bigint",
				"Parameters": {"iceberg.field.id": "1", "iceberg.field.optional": "false", "iceberg.field.current": "true"}
			}]}
		}}`, bodies[1])
}

func TestACommitToGlueFromAnotherVersionWritesNothing(t *testing.T) {
	server := startGlue(t, showTable)
	require.ErrorIs(t, commitFrom(t, openCatalog(t, "glue://"), "s3://b/0.json"), ErrConflict)
	actions, _ := server.requests()
	require.Equal(t, []string{"GetTable"}, actions)
}

func TestAFailedWriteToGlueIsNotSentAgain(t *testing.T) {
	redirect := func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}
	breakOff := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "{")
	}
	const conflict, refusal, away, unknown = "conflict", "refusal", "outage", "unknown"
	for name, c := range map[string]struct {
		reply       http.HandlerFunc
		class, text string
	}{
		"lost race":     {exception("ConcurrentModificationException"), conflict, "the reason"},
		"denied":        {exception("AccessDeniedException"), refusal, "400 AccessDeniedException the reason"},
		"redirect":      {redirect, refusal, "307 Temporary Redirect"},
		"proxy's 404":   {answer(http.StatusNotFound, "<html>"), refusal, "404 Not Found"},
		"timeout":       {exception("OperationTimeoutException"), away, "the reason"},
		"proxy's 503":   {answer(http.StatusServiceUnavailable, "<html>"), away, "503 Service Unavailable"},
		"no reply":      {hangUp, away, "ask the catalog"},
		"half a reply":  {breakOff, away, "ask the catalog"},
		"foreign reply": {answer(http.StatusOK, "<html>"), unknown, "not that of Glue"},
	} {
		t.Run(name, func(t *testing.T) {
			server := startGlue(t, showTable, c.reply)
			err := commitFrom(t, openCatalog(t, "glue://"), "s3://b/1.json")
			require.ErrorContains(t, err, c.text)
			require.NotContains(t, err.Error(), "hush")
			require.Equal(t, c.class == conflict, errors.Is(err, ErrConflict), err)
			require.Equal(t, c.class == refusal, errors.Is(err, ErrRefused), err)
			require.Equal(t, c.class == away, outage.Is(err), err)
			actions, _ := server.requests()
			require.Equal(t, []string{"GetTable", "UpdateTable"}, actions)
		})
	}
}

func TestAFailedReadAndAThrottledWriteAreSentToGlueAgain(t *testing.T) {
	server := startGlue(t, exception("InternalServiceException"), showTable, exception("ThrottlingException"), succeed)
	require.NoError(t, commitFrom(t, openCatalog(t, "glue://"), "s3://b/1.json"))
	actions, _ := server.requests()
	require.Equal(t, []string{"GetTable", "GetTable", "UpdateTable", "UpdateTable"}, actions)
}

func TestOnlyGluesOwnWordShowsThatATableIsGone(t *testing.T) {
	startGlue(t, exception("EntityNotFoundException"), answer(http.StatusNotFound, ""),
		answer(http.StatusOK, ""), succeed)
	connection := openCatalog(t, "glue://")
	entry, err := connection.Load(t.Context(), shopT)
	require.NoError(t, err)
	require.Empty(t, entry.Location)
	for range 3 {
		_, err = connection.Load(t.Context(), shopT)
		require.Error(t, err)
	}
}

func TestGlueGetsTheDatabaseOfANewTable(t *testing.T) {
	server := startGlue(t, exception("EntityNotFoundException"), exception("AlreadyExistsException"), succeed)
	_, err := openCatalog(t, "glue://").Create(t.Context(), shopT, versionAt(t, "s3://b/1.json"))
	require.NoError(t, err)
	actions, bodies := server.requests()
	require.Equal(t, []string{"CreateTable", "CreateDatabase", "CreateTable"}, actions)
	require.JSONEq(t, `{"DatabaseInput": {"Name": "shop"}}`, bodies[1])
}

func TestWhichEndpointOfGlueCounts(t *testing.T) {
	wanted := startGlue(t, succeed)
	other := startGlue(t, exception("AccessDeniedException"))
	require.ErrorIs(t, openCatalog(t, "glue://").Connect(t.Context()), ErrRefused)
	t.Setenv("AWS_ENDPOINT_URL_GLUE", wanted.url)
	require.NoError(t, openCatalog(t, "glue://").Connect(t.Context()))
	t.Setenv("AWS_ENDPOINT_URL_GLUE", other.url)
	t.Setenv("AWS_REGION", "us-east-1")
	require.NoError(t, openCatalog(t, "glue://?region=eu-west-1&endpoint="+wanted.url).Connect(t.Context()))

	_, err := Open(t.Context(), "glue://?endpoint=me:hush@127.0.0.1")
	require.ErrorContains(t, err, "must be an http")
	require.NotContains(t, err.Error(), "hush")
}

func TestAFailureOfSTSDoesNotPassForGluesReply(t *testing.T) {
	server := startGlue(t, succeed)
	sts := httptest.NewServer(answer(http.StatusBadRequest,
		"<ErrorResponse><Error><Code>EntityNotFoundException</Code></Error></ErrorResponse>"))
	defer sts.Close()
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("hush"), 0o600))
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", token)
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/serac")
	t.Setenv("AWS_ENDPOINT_URL", sts.URL)
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)

	_, err := openCatalog(t, "glue://?endpoint="+server.url).Load(t.Context(), shopT)
	require.ErrorContains(t, err, "STS")
	require.NotContains(t, err.Error(), "hush")
}
