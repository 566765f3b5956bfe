package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/replication/source"
	"serac/replication/source/postgres"
	"serac/replication/source/sourcetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	server := testbed.StartPostgres(t)
	databases := 0
	sourcetest.Run(t, func(t *testing.T) sourcetest.Driver {
		databases++
		name := fmt.Sprint("conformance_", databases)
		connect(t, server.URL("postgres"))("CREATE DATABASE " + name)
		run := connect(t, server.URL(name))
		run("CREATE PUBLICATION pub FOR ALL TABLES")
		publisher, err := postgres.New(source.Config{
			Connection:   server.URL(name),
			Publications: []string{"pub"},
			Slot:         name,
			Binary:       true,
			Streaming:    true,
		})
		require.NoError(t, err)
		return sourcetest.Driver{
			Source:      publisher,
			CreateTable: func(table string) { run("CREATE TABLE " + table + " (id int PRIMARY KEY, n int)") },
			Commit:      func(writes ...sourcetest.Write) { run(transaction(writes, "COMMIT")) },
			RollBack:    func(writes ...sourcetest.Write) { run(transaction(writes, "ROLLBACK")) },
			AddColumn:   func(table string) { run("ALTER TABLE " + table + " ADD extra int") },
			DropTable:   func(table string) { run("DROP TABLE " + table) },
		}
	})
}

// connect returns a function that runs statements in a database.
func connect(t *testing.T, url string) func(sql string) {
	conn, err := pgconn.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Conn().Close()) })
	return func(sql string) { require.NoError(t, conn.Exec(t.Context(), sql).Close(), sql) }
}

func transaction(writes []sourcetest.Write, end string) string {
	statements := []string{"BEGIN"}
	for _, write := range writes {
		statements = append(statements, write.SQL())
	}
	return strings.Join(append(statements, end), "; ")
}
