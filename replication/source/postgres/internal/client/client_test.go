package client

import (
	"errors"
	"maps"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/replication/source"
)

func TestErrorsAreClassifiedByWhatMendsThem(t *testing.T) {
	classify := func(code string) (refused, stops bool) {
		err := Classify(&pgconn.PgError{Code: code})
		require.True(t, HasCode(err, "00000", code))
		_, refused = errors.AsType[*source.Refusal](err)
		_, reported := errors.AsType[*pgerror.Error](err)
		return refused, reported && !refused
	}
	for _, transient := range []string{"08006", "40001", "57P01", pgerror.ObjectInUse, pgerror.TooManyConnections} {
		refused, stops := classify(transient)
		assert.False(t, refused || stops, transient)
	}
	refused, _ := classify(pgerror.InsufficientPrivilege)
	assert.True(t, refused)
	_, stops := classify("22012")
	assert.True(t, stops)
}

func TestBadConnectionStringsAreRefusedWithoutTheirPassword(t *testing.T) {
	for connection, cause := range map[string]string{
		"host=a,password=secret":                      "not separated by spaces",
		"host=a;password=secret":                      "not separated by spaces",
		"host=a password=secret colour=red":           `invalid connection option "colour"`,
		"host=a password=secret hostaddr=127.0.0.1":   `"hostaddr"`,
		"postgres://user:secret@a/db?sslmode=perhaps": "sslmode",
	} {
		_, err := NewDialer(source.Config{Connection: connection})
		require.ErrorContains(t, err, cause, connection)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestAConnectionStringCannotChangeTheFixedSettings(t *testing.T) {
	dialer, err := NewDialer(source.Config{
		Subscription: "shop",
		Connection:   "host=a client_encoding=LATIN1 keepalives=1",
	})
	require.NoError(t, err)
	want := maps.Clone(fixedSettings)
	want["application_name"] = "shop"
	require.Equal(t, want, dialer.config.RuntimeParams)
}

func TestARestrictedLoginTakesNothingFromTheEnvironment(t *testing.T) {
	t.Setenv("PGPASSWORD", "the server's own")
	t.Setenv("PGOPTIONS", "-c role=admin")
	dial := func(connection string) (*Dialer, error) {
		return NewDialer(source.Config{Connection: connection, Restricted: true})
	}
	for _, connection := range []string{"host=a user=u", "postgres://u@a/db"} {
		_, err := dial(connection)
		require.ErrorContains(t, err, "password is required")
	}
	_, err := dial("host=a password=p sslkey=server.key")
	require.True(t, HasCode(err, pgerror.InsufficientPrivilege))
	for _, connection := range []string{"host=a user=u password=p", "postgres://u:p@a/db?sslmode=disable"} {
		dialer, err := dial(connection)
		require.NoError(t, err)
		require.Equal(t, "p", dialer.config.Password)
		require.NotContains(t, dialer.config.RuntimeParams, "options")
	}
}
