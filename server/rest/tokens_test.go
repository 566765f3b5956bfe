package rest

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/catalogdb"
	"serac/sql"
)

func newKey(t *testing.T) *catalogdb.Key {
	dir := t.TempDir()
	db, err := catalogdb.Open(t.Context(), filepath.Join(dir, "catalog.db"))
	require.NoError(t, err)
	key, err := catalogdb.LoadKey(t.Context(), db, filepath.Join(dir, "secret.key"))
	require.NoError(t, err)
	require.NoError(t, db.Close())
	return key
}

func TestATokenExpires(t *testing.T) {
	c := &catalog{key: newKey(t)}
	for left, wanted := range map[time.Duration]error{time.Hour: nil, -time.Second: sql.ErrNotAdmitted} {
		sealed, err := c.seal(token{Expires: time.Now().Add(left)})
		require.NoError(t, err)
		_, err = c.unseal(sealed)
		require.Equal(t, wanted, err)
	}
}

// oneRole is a Database with the role "reader", whose password is "p w". It has no listing.
type oneRole struct{ isDropped bool }

func (*oneRole) CheckPassword(_ context.Context, name, password string) (sql.Visitor, error) {
	if name != "reader" || password != "p w" {
		return sql.Visitor{}, sql.ErrNotAdmitted
	}
	return sql.Visitor{}, nil
}

func (d *oneRole) Visit(_ context.Context, _ sql.Visitor, read func(sql.Listing) error) error {
	if d.isDropped {
		return sql.ErrNotAdmitted
	}
	var none sql.Listing
	return read(none)
}

func TestOnlyARoleWithATokenIsAnsweredAndOnlyReads(t *testing.T) {
	database := &oneRole{}
	handler := Handler(database, newKey(t), map[string]string{"s3.endpoint": "here"})
	send := func(method, path, bearer, form string) *httptest.ResponseRecorder {
		request := httptest.NewRequest(method, version+path, strings.NewReader(form))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Authorization", "Bearer "+bearer)
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, request)
		return reply
	}
	const login = "grant_type=client_credentials&client_id=reader&client_secret="
	require.Equal(t, http.StatusUnauthorized, send("POST", "/oauth/tokens", "", login+"wrong").Code)
	require.Equal(t, http.StatusBadRequest, send("POST", "/oauth/tokens", "", "grant_type=password").Code)
	require.Equal(t, http.StatusUnauthorized, send("GET", "/config", "", "").Code)

	var granted struct {
		Token string `json:"access_token"`
	}
	require.NoError(t, json.Unmarshal(send("POST", "/oauth/tokens", "", login+"p+w").Body.Bytes(), &granted))
	require.Contains(t, send("GET", "/config", granted.Token, "").Body.String(), `"s3.endpoint":"here"`)
	require.Equal(t, http.StatusForbidden, send("DELETE", "/namespaces/n", granted.Token, "").Code)

	database.isDropped = true
	require.Equal(t, http.StatusUnauthorized, send("GET", "/config", granted.Token, "").Code)
}
