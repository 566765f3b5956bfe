package client_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/mysqltest"
)

func connect(t *testing.T, fake *mysqltest.Server) (*client.Conn, error) {
	dialer, err := client.NewDialer(fake.Config())
	require.NoError(t, err)
	return dialer.Connect(t.Context())
}

func TestConnectionStringsAreCheckedWithoutBeingQuoted(t *testing.T) {
	for connection, cause := range map[string]string{
		"jdbc:mysql://host/db?password=secret":               "form of a driver",
		"user:secret@tcp(host:3306)/db":                      "form of a driver",
		"mysql://user:secret#@host":                          "no valid URL",
		"mysql://:secret@host":                               "needs a user and a host",
		"mysql://user:secret@host?secret=1":                  "not known",
		"mysql://user:secret@host?sslmode=a&ssl-mode=b":      "sslmode twice",
		"mariadb+pymysql://user:secret@host?ssl-mode=secret": "sslmode must be",
	} {
		require.True(t, client.Recognizes(connection), connection)
		_, err := client.NewDialer(source.Config{Connection: connection})
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "secret")
	}
	require.False(t, client.Recognizes("host=mysql dbname=mysql"))
}

func TestARestrictedOwnerNeedsAPasswordAndGetsNoFiles(t *testing.T) {
	_, err := client.NewDialer(source.Config{Connection: "mysql://user@host", Restricted: true})
	require.ErrorContains(t, err, "password is required")
	_, err = client.NewDialer(source.Config{Connection: "mysql://user:secret@host?ssl-ca=ca.pem", Restricted: true})
	require.ErrorContains(t, err, "permission denied")
}

func TestTLSIsDroppedOnlyIfItIsMerelyPreferred(t *testing.T) {
	fake := mysqltest.Start(t)
	conn, err := connect(t, fake)
	require.NoError(t, err)
	conn.Close()

	config := fake.Config()
	config.Connection += "?sslmode=require"
	dialer, err := client.NewDialer(config)
	require.NoError(t, err)
	_, err = dialer.Connect(t.Context())
	require.ErrorContains(t, err, "does not support TLS")
}

func TestOldServersAndProxiesThatDropSettingsAreRefused(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.SetVersion("5.5.5-10.4.9-MariaDB")
	_, err := connect(t, fake)
	require.ErrorContains(t, err, "runs version 10.4.9-MariaDB")

	fake.SetVersion("8.0.20")
	fake.Answer("@@session.", []string{"1", "0"})
	_, err = connect(t, fake)
	require.ErrorContains(t, err, "did not keep the setting character_set_connection")
}

func TestOnlyLastingErrorsAreRefusals(t *testing.T) {
	fake := mysqltest.Start(t)
	_, conn := fake.Open()
	var refusal *source.Refusal
	fake.Fail("busy", mysql.ER_LOCK_WAIT_TIMEOUT)
	err := conn.Exec(t.Context(), "busy", "never sent")
	require.True(t, client.HasCode(err, mysql.ER_LOCK_WAIT_TIMEOUT))
	require.NotErrorAs(t, err, &refusal)
	require.Zero(t, fake.Count("never sent"))

	fake.Fail("forbidden", mysql.ER_TABLEACCESS_DENIED_ERROR)
	err = conn.Validate(t.Context(), "forbidden")
	require.True(t, client.IsDenied(err))
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, pgerror.InsufficientPrivilege, refusal.Report.Code)
}

func TestAResultThatIsGivenUpBreaksTheConnection(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.Answer("rows", []string{"1"}, []string{"2"})
	_, conn := fake.Open()
	var last []byte
	require.NoError(t, conn.EachRow(t.Context(), "rows", func(packet []byte) error {
		last = bytes.Clone(packet)
		return nil
	}))
	require.Equal(t, []byte{0, 0, 2, 0, 0, 0}, last)
	require.False(t, conn.Broken)

	full := errors.New("full")
	require.ErrorIs(t, conn.EachRow(t.Context(), "rows", func([]byte) error { return full }), full)
	require.True(t, conn.Broken)
}
