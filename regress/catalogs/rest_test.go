package catalogs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

// restCatalog is the URI of a Serac's REST catalog.
type restCatalog struct {
	t   testing.TB
	uri string
}

func startSeracWithREST(t testing.TB, flags ...string) (*harness.Serac, restCatalog) {
	address := fmt.Sprintf("127.0.0.1:%d", testbed.FreePorts(t, 1)[0])
	return harness.StartSerac(t,
		append(flags, "--http-listen", address)...), restCatalog{t, "http://" + address + "/iceberg"}
}

func (c restCatalog) environment(credential string) []string {
	return []string{"REST_URI=" + c.uri, "REST_CREDENTIAL=" + credential}
}

func (c restCatalog) send(method, path, authorization string, form url.Values) (status int, body map[string]any) {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.uri+"/v1"+path,
		strings.NewReader(form.Encode()))
	require.NoError(c.t, err)
	request.Close = true
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", authorization)
	response, err := http.DefaultClient.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	if method != http.MethodHead {
		require.NoError(c.t, json.NewDecoder(response.Body).Decode(&body))
	}
	return response.StatusCode, body
}

// token returns "" if the grant is refused.
func (c restCatalog) token(authorization string, form url.Values) string {
	c.t.Helper()
	status, body := c.send(http.MethodPost, "/oauth/tokens", authorization, form)
	token, _ := body["access_token"].(string)
	if token == "" {
		require.Equal(c.t, http.StatusUnauthorized, status)
		require.Equal(c.t, "invalid_client", body["error"])
	}
	return token
}

func (c restCatalog) logIn(role, password string) string {
	return c.token("", url.Values{
		"grant_type":    {"client_credentials"},
		"client_id":     {role},
		"client_secret": {password},
	})
}

func (c restCatalog) status(method, path, token string) int {
	status, _ := c.send(method, path, "Bearer "+token, nil)
	return status
}

func TestPyIcebergReadsThroughTheRESTCatalog(t *testing.T) {
	t.Parallel()
	p := harness.NewDatabase(t, testbed.StartPostgres(t))
	var catalog restCatalog
	p.Serac, catalog = startSeracWithREST(t)
	p.OnPublisher(`CREATE SCHEMA "a b"; CREATE SCHEMA hidden; CREATE TABLE t (id int PRIMARY KEY);
		CREATE TABLE "a b"."c+d/é%" (LIKE t INCLUDING ALL);
		CREATE TABLE secret (n int); CREATE TABLE hidden.t (n int); INSERT INTO t VALUES (1), (2);
		INSERT INTO "a b"."c+d/é%" TABLE t; CREATE PUBLICATION pub FOR ALL TABLES`)
	p.Subscribe()
	p.Sync()
	p.OnPublisher("DELETE FROM t WHERE id = 1")
	p.Sync()
	p.OnSerac(`CREATE TABLE heap (n int); CREATE VIEW v AS TABLE t; CREATE ROLE reader LOGIN PASSWORD 'a:b +%é';
		GRANT USAGE ON SCHEMA "a b" TO reader; GRANT SELECT ON t, heap, v, hidden.t, "a b"."c+d/é%" TO reader`)
	asReader := func(args ...string) string {
		command := p.Python(args...)
		command.Env = append(command.Env, catalog.environment("reader:a:b +%é")...)
		return testbed.Output(t, command)
	}
	asReader(harness.Script("readback.py"), "t", "a b.c+d/é%")
	require.Equal(t, `a b: ['c+d/é%']
public: ['t']
load public.secret: NoSuchTableError
load public.heap: NoSuchTableError
load hidden.t: NoSuchTableError
list hidden: NoSuchNamespaceError
exists: True False True False
commit: NotImplementedError
`, asReader("browse.py"))

	token := catalog.logIn("reader", "a:b +%é")
	require.Equal(t, http.StatusOK, catalog.status(http.MethodGet, "/namespaces/a+b/tables/c%2Bd%2F%C3%A9%25", token),
		"as Java spells it")
	for method, path := range map[string]string{
		http.MethodDelete: "/namespaces/public/tables/t",
		http.MethodPost:   "/namespaces",
	} {
		require.Equal(t, http.StatusForbidden, catalog.status(method, path, token))
	}
	p.OnSerac("REVOKE SELECT ON t FROM reader")
	require.Equal(t, http.StatusNotFound, catalog.status(http.MethodGet, "/namespaces/public/tables/t", token))
	require.NotContains(t, p.Serac.Log(), token)
}

func TestTokensOfTheRESTCatalog(t *testing.T) {
	t.Parallel()
	s, catalog := startSeracWithREST(t)
	harness.Run(t, s.URL(), "CREATE ROLE reader LOGIN PASSWORD 'a+b'; CREATE ROLE nobody LOGIN")
	for _, wrong := range [][2]string{{"reader", "a b"}, {"reader", ""}, {"nobody", ""}, {"missing", "a+b"}} {
		require.Empty(t, catalog.logIn(wrong[0], wrong[1]))
	}
	works := func(token string) bool {
		status := catalog.status(http.MethodGet, "/config", token)
		require.Contains(t, []int{http.StatusOK, http.StatusUnauthorized}, status)
		return status == http.StatusOK
	}
	renew := func(authorization, token string) string {
		return catalog.token(authorization, url.Values{
			"grant_type":    {"urn:ietf:params:oauth:grant-type:token-exchange"},
			"subject_token": {token},
		})
	}
	token := catalog.logIn("reader", "a+b")
	require.False(t, works("") || works(token[4:]))
	require.True(t, works(renew("Bearer "+token, token)))
	for _, password := range []string{"a+b", "a%2Bb"} {
		request := &http.Request{Header: http.Header{}}
		request.SetBasicAuth("reader", password)
		require.True(t, works(renew(request.Header.Get("Authorization"), "expired")))
	}
	s.Kill()
	s.Start()
	for _, c := range []struct{ bar, undo string }{
		{"ALTER ROLE reader NOLOGIN", "ALTER ROLE reader LOGIN"},
		{"ALTER ROLE reader VALID UNTIL '2001-01-01'", "ALTER ROLE reader VALID UNTIL 'infinity'"},
		{"REVOKE CONNECT ON DATABASE serac FROM PUBLIC", "GRANT CONNECT ON DATABASE serac TO PUBLIC"},
		{"ALTER ROLE reader PASSWORD 'another'", "DROP ROLE reader; CREATE ROLE reader LOGIN PASSWORD 'a+b'"},
	} {
		require.True(t, works(token), c.bar)
		harness.Run(t, s.URL(), c.bar)
		require.False(t, works(token), c.bar)
		require.Empty(t, renew("", token)+catalog.logIn("reader", "a+b"), c.bar)
		harness.Run(t, s.URL(), c.undo)
	}
	require.False(t, works(token), "it is another role's")
}
