package mysql

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/stretchr/testify/require"

	"serac/regress/harness"
	"serac/regress/harness/fixture"
)

// Decimals of up to 18 digits have a reader of their own, which also fills the columns that were widened since.
func mysqlDecimals(p *mysqlPair) {
	var columns, widened []string
	random := rand.New(rand.NewPCG(1, 1))
	rows := make([]string, 12)
	for precision := 1; precision <= 19; precision++ {
		for scale := range precision + 1 {
			columns = append(columns, fmt.Sprintf("c%d_%d decimal(%[1]d, %[2]d)", precision, scale))
			widened = append(widened, fmt.Sprintf("MODIFY c%d_%d decimal(%d, %[2]d)", precision, scale, 2*precision))
			for i := range rows {
				digits := fmt.Sprintf("%019d", random.Uint64N(1e19))
				edges := []string{strings.Repeat("9", 19), strings.Repeat("0", 19), strings.Repeat("0", 18) + "1"}
				if i/2 < len(edges) {
					digits = edges[i/2]
				}
				rows[i] += fmt.Sprintf(", %s0%s.%s0", "-"[:i%2], digits[19-precision:19-scale], digits[19-scale:])
			}
		}
	}
	insert := "INSERT INTO t VALUES (NULL" + strings.Join(rows, "), (NULL") + ")"
	p.OnPublisher("CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, " + strings.Join(columns, ", ") + ")")
	p.throughBothPaths(insert, "t")
	p.whileDown(insert + "; ALTER TABLE t " + strings.Join(widened, ", ") + "; " + insert)
	p.RequireEqual("t")
	require.Zero(p.T, p.RecopyCount())
}

// Rows end on both sides of the reader's buffer, and some fill a packet exactly, so that an empty one follows.
func mysqlPackets(p *mysqlPair) {
	const buffer, packet = 256 << 10, 1<<24 - 1
	const inResult, inMariaDBLog, inMySQLLog = 10, 43, 45
	lengths := fmt.Sprintf("SELECT %d - i AS n FROM %s UNION SELECT %d UNION SELECT %d UNION SELECT 1",
		buffer+2, fixture.Series(50),
		packet-inResult, packet-map[bool]int{true: inMariaDBLog, false: inMySQLLog}[p.server.MariaDB])
	insert := "INSERT INTO t (content) SELECT left(repeat(concat(n, ' and more'), n DIV 10 + 1), n) FROM (" +
		lengths + ") lengths"
	p.OnPublisher("CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, content longblob)")
	for _, mode := range []string{"disable", "prefer"} {
		p.Connection = p.server.URL("reader", "sslmode="+mode)
		p.OnPublisher(insert)
		p.Subscribe()
		p.Sync()
		p.OnPublisher(insert)
		p.Sync()
		require.Equal(p.T, p.OnPublisher("SELECT sha2(content, 256) FROM t ORDER BY id"),
			p.OnSerac("SELECT encode(sha256(content), 'hex') FROM pub.t ORDER BY id"))
		require.Zero(p.T, p.RecopyCount())
		p.OnSerac("DROP SUBSCRIPTION sub")
		p.OnSerac("DROP TABLE pub.t")
		p.OnPublisher("TRUNCATE t")
	}
}

// Deleted rows and GTIDs are only read for a change log, which may be turned on at any time.
func mysqlLateChangeLog(p *mysqlPair) {
	p.OnPublisher(`CREATE TABLE t (words text, id int PRIMARY KEY);
		INSERT INTO t VALUES ('one', 1), ('two', 2), ('three', 3)`)
	p.Subscribe("commit_interval = '1h'")
	p.Sync()
	p.OnPublisher("DELETE FROM t WHERE id = 1")
	p.RequireEqual("t")
	p.OnPublisher("DELETE FROM t WHERE id = 2")
	harness.Eventually(p.T, p.Serac.URL(), "SELECT staged_bytes > 0 FROM serac.subscriptions", "t")
	p.OnSerac("ALTER SUBSCRIPTION sub SET (change_log)")
	p.Sync()
	last := map[bool]string{
		true:  "@@last_gtid",
		false: "concat(@@server_uuid, ':', substring_index(@@global.gtid_executed, '-', -1))",
	}[p.server.MariaDB]
	gtid := p.OnPublisher("DELETE FROM t; SELECT " + last)
	p.RequireEqual("t")
	require.Equal(p.T, "2|two\n3|three", p.OnSerac(`SELECT id, words FROM pub.t__changes WHERE _op = 'delete'
		ORDER BY _sequence`))
	require.Equal(p.T, gtid, p.OnSerac("SELECT _transaction FROM pub.t__changes WHERE _op = 'delete' AND id = 3"))
}
