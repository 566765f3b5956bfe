package mysql

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/replication/source"
	"serac/replication/source/sourcetest"
)

func TestConformance(t *testing.T) {
	server := testbed.StartMySQL(t)
	databases := 0
	sourcetest.Run(t, func(t *testing.T) sourcetest.Driver {
		databases++
		return newDriver(t, server, fmt.Sprint("suite", databases))
	})
}

// newDriver makes a database, and a source that publishes it.
func newDriver(t *testing.T, server *testbed.MySQL, database string) sourcetest.Driver {
	conn, err := server.Connect("")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Quit()) })
	exec := func(sql string) {
		_, err := conn.Execute(sql)
		require.NoError(t, err, sql)
	}
	transact := func(writes []sourcetest.Write, end string) {
		exec("BEGIN")
		for _, write := range writes {
			exec(write.SQL())
		}
		exec(end)
	}
	exec("CREATE DATABASE " + database)
	exec("USE " + database)

	from, err := New(source.Config{
		Subscription: database,
		Connection:   server.URL("admin"),
		Publications: []string{database},
		AutoRefresh:  true, // otherwise a review waits seconds for a dropped table to come back
	})
	require.NoError(t, err)
	return sourcetest.Driver{
		Source:      from,
		CreateTable: func(table string) { exec("CREATE TABLE " + table + " (id int PRIMARY KEY, n int)") },
		Commit:      func(writes ...sourcetest.Write) { transact(writes, "COMMIT") },
		RollBack:    func(writes ...sourcetest.Write) { transact(writes, "ROLLBACK") },
		AddColumn:   func(table string) { exec("ALTER TABLE " + table + " ADD extra int") },
		DropTable:   func(table string) { exec("DROP TABLE " + table) },
	}
}
