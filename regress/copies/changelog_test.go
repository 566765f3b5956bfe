package copies

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"serac/regress/harness/source"
)

func (s *shop) requireLogReplays(columns ...string) {
	s.T.Helper()
	serac := s.ConnectToSerac()
	defer serac.Close()
	replayed, err := source.ChangeLog{Columns: columns, Key: []string{"id"}}.Replay(serac, "orders")
	require.NoError(s.T, err)
	require.IsNonDecreasing(s.T, s.In(serac, "SELECT _position FROM orders__changes ORDER BY _sequence"))
	require.Empty(s.T, source.Differences(s.In(serac, "SELECT "+strings.Join(columns, ", ")+" FROM orders"), replayed))
}

// changeLogHasEveryChange has rows come and go around each migration, of which no comparison could tell.
func changeLogHasEveryChange(s *shop) {
	s.createPartitionedOrders(500)
	s.Subscribe("change_log", "commit_interval = '1h'")
	s.Sync()
	var sent []string
	write := func() {
		note := fmt.Sprint("note", len(sent))
		s.OnPublisher(fmt.Sprintf(`UPDATE orders SET note = '%s' WHERE id = 499; DELETE FROM orders WHERE id = 500;
			INSERT INTO orders (id, note) VALUES (500, '%[1]s')`, note))
		sent = append(sent, "update 499 "+note, "delete 500", "insert 500 "+note)
	}
	for i, statement := range []string{
		"ALTER TABLE orders ADD rank_ int DEFAULT 3",
		"ALTER TABLE orders ADD luck int DEFAULT " + s.Either("(random() * 1e9)::int", "(id * 7)"),
		s.Either("DROP TABLE p0", "ALTER TABLE orders DROP PARTITION p0"),
		s.Either("ALTER TYPE state RENAME VALUE 'open' TO 'placed'", "ALTER TABLE orders MODIFY state varchar(9)"),
		s.Either("ALTER TABLE orders ALTER amount TYPE bigint USING id", "ALTER TABLE orders MODIFY amount text"),
		s.Either("TRUNCATE p1", "ALTER TABLE orders TRUNCATE PARTITION p1"),
	} {
		// Every other migration is found in a backlog.
		if i%2 == 1 {
			s.Serac.Kill()
		}
		write()
		s.OnPublisher(statement)
		write()
		if i%2 == 1 {
			s.Serac.Start()
		}
		s.Sync()
		require.Equal(s.T, strings.Join(sent, "\n"), s.OnSerac(`SELECT concat_ws(' ', _op, id,
			CASE WHEN _op <> 'delete' THEN note END) FROM orders__changes WHERE _transaction IS NOT NULL
			ORDER BY _sequence`), statement)
		s.requireSame("orders")
		s.requireLogReplays([]string{"id", "amount", "state", "note", "rank_", "luck"}[:min(5+i, 6)]...)
	}
}

func changeLogHasARepairsRows(s *shop) {
	s.copyOrders(2000, "change_log", "verify_interval = 'off'")
	s.OnPublisher(s.Unlogged("orders", fourDifferences))
	s.OnSerac("SELECT serac.resync('sub')")
	s.Sync()
	require.Equal(s.T, "insert|-1\nupdate|1\nupdate|2\ndelete|700",
		s.OnSerac("SELECT _op, id FROM orders__changes WHERE _sequence > 2000 ORDER BY id"))
	s.requireLogReplays("id", "amount", "state", "note")
}
