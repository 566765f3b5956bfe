package publisher_test

import (
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/mysqltest"
	"serac/replication/source/mysql/internal/publisher"
)

func TestOpenDescribesTheServer(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.Set("lower_case_table_names", "1")
	fake.Answer("CURRENT_USER()", []string{"o'neil@corp@10.%", "7"})
	fake.Answer("SHOW REPLICA STATUS", []string{"a channel"})
	fake.LogStatement("FLUSH PRIVILEGES")
	server, _ := fake.Open()
	require.Equal(t, publisher.LogStatus{End: fake.LogEnd(), BaseName: "binlog."}, server.Log)
	require.True(t, server.UnloggedReplica)
	require.Equal(t, "orders", server.Fold("Orders"))
	require.Equal(t, "GRANT SELECT ON *.* TO 'o''neil@corp'@'10.%'", server.Grant("SELECT", "*.*"))
	require.True(t, server.AllowsConnections(7))
	require.False(t, server.AllowsConnections(8))
}

func TestAMissingPrivilegeIsAFactAndNoError(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.Fail("SHOW BINARY LOG STATUS", mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR)
	server, _ := fake.Open()
	require.True(t, server.LogDenied)
}

func TestConnectRefusesAnotherServerAtTheAddress(t *testing.T) {
	fake := mysqltest.Start(t)
	server, _ := fake.Open()
	conn, err := server.Connect(t.Context())
	require.NoError(t, err)
	conn.Close()
	fake.Set("server_uuid", "second")
	_, err = server.Connect(t.Context())
	require.ErrorContains(t, err, "lead to another server")
}

func TestACharacterSetIsAskedForOnce(t *testing.T) {
	fake := mysqltest.Start(t)
	fake.Answer("information_schema.COLLATIONS", []string{"latin1"})
	fake.Answer(convert.MappingQuery("latin1"), []string{"74", "74"}, []string{"E9", "C3A9"})
	server, _ := fake.Open()
	for range 2 {
		text, err := server.Charsets.DecodeStatement(t.Context(), 8, []byte("\xe9t\xe9"))
		require.NoError(t, err)
		require.Equal(t, "été", text)
	}
	require.Equal(t, 1, fake.Count("information_schema.COLLATIONS"))
	require.Equal(t, 1, fake.Count(convert.MappingQuery("latin1")))
}
