package mysql

import (
	"encoding/binary"
	"flag"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness/fixture"
	"serac/regress/harness/measure"
)

var mysqlRows = flag.Int("mysql-rows", 2_000_000, "how many rows BenchmarkMySQL copies, up to ten million")

const mysqlOrders = `CREATE TABLE t (id bigint PRIMARY KEY, customer int, quantity smallint, price decimal(12,2),
	weight double, paid boolean,
	due date, made timestamp(6) NULL, state enum('new','paid','sent'), token char(36), email varchar(80), note text)`

func insertOrders(first, count int) string {
	return fmt.Sprintf(`INSERT INTO t SELECT i + %d, i * 7919 %% 100000, i %% 20, i %% 99991 / 100, rand(i), i %% 2,
		'2026-01-01' + INTERVAL i %% 365 DAY,
		'2026-01-01' + INTERVAL i SECOND, 1 + i %% 3, uuid(), concat('user', i %% 50000, '@example.com'),
			concat('note ', hex(i * 2654435761)) FROM %s ORDER BY i`, first, fixture.Series(count))
}

// BenchmarkMySQL times Serac, and a client that takes the same bytes off the wire and does nothing with them.
func BenchmarkMySQL(b *testing.B) {
	const perTransaction, leastShare = 1000, 0.5
	rows := *mysqlRows
	p := startEnvironment(b, "innodb_buffer_pool_size=2G", "loose-innodb_redo_log_capacity=2G",
		"max_binlog_size=1G").newPair(b)
	p.Connection = p.server.URL("reader", "sslmode=disable")
	s := p.session("pub")
	s.run(mysqlOrders + "; SET sql_log_bin = 0")
	for first := 0; first < rows; first += 100 * perTransaction {
		s.run(insertOrders(first, 100*perTransaction))
	}
	s.run("ANALYZE TABLE t; SET sql_log_bin = 1")
	report := func(workload string, count int, ceiling, own float64) {
		b.Logf("%s: %.0f rows a second, and %.0f for the discarding client",
			workload, float64(count)/own, float64(count)/ceiling)
		measure.AtMost(b, 1/leastShare, own/ceiling, "times as long")
	}
	ceiling := min(p.discardTable(), p.discardTable())
	report("copy on one connection", rows, ceiling, measure.TimeCopy(p.Pair))
	s.run("GRANT LOCK TABLES ON pub.* TO reader")
	report("copy in ranges", rows, ceiling,
		measure.Seconds(b, p.Serac.URL(), "SELECT serac.resync('sub')")+measure.TimeSync(p.Pair))

	backlog := func(workload string, count, perTransaction int, transaction func(number int) string) {
		p.OnSerac("ALTER SUBSCRIPTION sub DISABLE")
		files := s.list("FLUSH BINARY LOGS; SHOW BINARY LOGS")
		for number := range count / perTransaction {
			s.run(transaction(number))
		}
		ceiling := min(p.discardLog(files[len(files)-1]), p.discardLog(files[len(files)-1]))
		b.Logf("%s: %.0f rows a second for a client that decodes them too",
			workload, float64(count)/p.decodeLog(files[len(files)-1], count/perTransaction))
		report(workload, count, ceiling,
			measure.Seconds(b, p.Serac.URL(), "ALTER SUBSCRIPTION sub ENABLE")+measure.TimeSync(p.Pair))
	}
	backlog("inserts", rows/2, perTransaction, func(number int) string {
		return insertOrders(rows+number*perTransaction, perTransaction)
	})
	backlog("random updates and deletes", rows/4, perTransaction, func(number int) string {
		ids := make([]string, perTransaction)
		for i := range ids {
			ids[i] = fmt.Sprint(1 + (number*perTransaction+i)*999983%rows)
		}
		if number%5 == 4 {
			return "DELETE FROM t WHERE id IN (" + strings.Join(ids, ",") + ")"
		}
		return "UPDATE t SET quantity = quantity + 1 WHERE id IN (" + strings.Join(ids, ",") + ")"
	})
	backlog("updates, each in its own transaction", rows/8, 1, func(number int) string {
		return fmt.Sprint("UPDATE t SET quantity = quantity + 1 WHERE id = ", rows+1+number*999983%(rows/2))
	})
	measure.AtMost(b, measure.MaxMiB, measure.PeakMiB(p.Serac), "peak MiB")
	require.Equal(b, p.OnPublisher("SELECT concat(count(*), '|', sum(quantity)) FROM t"), p.OnSerac(`SELECT count(*),
		sum(quantity) FROM pub.t`))
}

// discard sends a command, and returns the seconds until as many lists have ended.
func (s mysqlSession) discard(command []byte, lists int) float64 {
	began := time.Now()
	s.ResetSequence()
	require.NoError(s.t, s.WritePacket(command))
	for first := (firstByte{}); lists > 0; first.seen = false {
		if err := s.ReadPacketTo(&first); err != nil || first.value == mysql.ERR_HEADER {
			s.t.Fatal("the server has refused: ", err)
		}
		if first.value == mysql.EOF_HEADER {
			lists--
		}
	}
	return time.Since(began).Seconds()
}

// firstByte is an io.Writer that keeps nothing else.
type firstByte struct {
	value byte
	seen  bool
}

func (f *firstByte) Write(content []byte) (int, error) {
	if !f.seen {
		f.value = content[0]
		f.seen = true
	}
	return len(content), nil
}

func (p *mysqlPair) discardTable() float64 {
	s := p.session("pub")
	prepared, err := s.Prepare("SELECT * FROM t")
	require.NoError(p.T, err)
	return s.discard(append(binary.LittleEndian.AppendUint32([]byte{4: mysql.COM_STMT_EXECUTE}, prepared.ID),
		0, 1, 0, 0, 0), 1)
}

func (p *mysqlPair) discardLog(file string) float64 {
	const firstOffset, stopAtTheEnd, reader = 4, 1, 99
	s := p.session("")
	s.run("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4")
	return s.discard(append([]byte{
		4: mysql.COM_BINLOG_DUMP, firstOffset, 0, 0, 0, stopAtTheEnd, 0, reader, 0, 0, 0,
	}, file...), 1)
}

// decodeLog has the library's own reader discard some transactions.
func (p *mysqlPair) decodeLog(file string, transactions int) float64 {
	began := time.Now()
	reader := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID:        98,
		Flavor:          map[bool]string{true: mysql.MariaDBFlavor, false: mysql.MySQLFlavor}[p.server.MariaDB],
		Host:            "127.0.0.1",
		Port:            uint16(p.server.Port),
		User:            "reader",
		Password:        testbed.MySQLPassword,
		Logger:          slog.New(slog.DiscardHandler),
		EventCacheCount: 64,
	})
	defer reader.Close()
	events, err := reader.StartSync(mysql.Position{Name: file})
	require.NoError(p.T, err)
	for transactions > 0 {
		event, err := events.GetEvent(p.T.Context())
		if err != nil {
			p.T.Fatal(err)
		}
		if event.Header.EventType == replication.XID_EVENT {
			transactions--
		}
	}
	return time.Since(began).Seconds()
}
