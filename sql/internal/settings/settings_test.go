package settings

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
)

func login(t *testing.T, startup map[string]string) Settings {
	s, err := New(&access.Roles{}, access.Superuser, nil, startup)
	require.NoError(t, err)
	return s
}

func set(t *testing.T, s Settings, name, value string, local bool) Settings {
	changed, err := s.Set(name, value, local)
	require.NoError(t, err)
	return changed
}

func TestLocalOverridesSessionOverridesLogin(t *testing.T) {
	const name = "application_name"
	atLogin := login(t, map[string]string{name: "login"})
	s := set(t, set(t, atLogin, name, "session", false), name, "local", true)
	require.Equal(t, "local", s.Reported()[name])
	require.Equal(t, "session", s.EndTransaction().Get(name))
	require.Equal(t, "login", s.ResetAll().Get(name))
	require.Equal(t, "login", atLogin.Get(name), "a copy never changes")

	s = set(t, s, "default_transaction_read_only", "yes", false)
	s = set(t, s, "transaction_read_only", "off", false)
	require.Equal(t, "on", s.EndTransaction().Get("transaction_read_only"))
}

func TestValuesAreShownAsPostgresShowsThem(t *testing.T) {
	for _, c := range []struct{ name, given, shown string }{
		{"lock_timeout", "120000", "2min"},
		{"TIMEZONE", "europe/paris", "Europe/Paris"},
		{"TimeZone", "-3.5", "<-03:30>+03:30"},
		{"client_encoding", "utf-8", "UTF8"},
		{"work_mem", "1GB", "1GB"},
	} {
		require.Equal(t, c.shown, set(t, login(t, nil), c.name, c.given, false).Get(c.name))
	}
	s := set(t, login(t, nil), "search_path", `"$user", Shop, "A,b"`, false)
	require.Equal(t, []string{"ann", "shop", "A,b"}, s.SearchPath("ann"))
}

func TestWrongSettingsAreRefused(t *testing.T) {
	for name, code := range map[string]string{
		"no_such_setting": pgerror.UndefinedObject, "serac.typo": pgerror.UndefinedObject,
		"server_version": pgerror.CantChangeRuntimeParam, "bytea_output": pgerror.FeatureNotSupported,
		"lock_timeout": pgerror.InvalidParameterValue, "serac.as_of": pgerror.InvalidParameterValue,
	} {
		_, err := login(t, nil).Set(name, "nonsense", false)
		require.Error(t, err, name)
		require.Equal(t, code, pgerror.From(err, "").Code, name)
	}
}

func TestAsOfIsFixedInTheZoneOfItsSet(t *testing.T) {
	s := login(t, map[string]string{"serac.as_of": "2030-01-01 09:00", "TimeZone": "Asia/Tokyo"})
	moment, isSet := set(t, s, "TimeZone", "UTC", false).AsOf()
	require.True(t, isSet)
	require.Equal(t, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), moment.UTC())
}
