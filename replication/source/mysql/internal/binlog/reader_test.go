package binlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/statement"
)

// eachEvent reads a fixture, and returns the reader at its end.
func eachEvent(t *testing.T, name string, visit func(*Reader, *Event)) *Reader {
	reader := newReader(readFixture(t, name))
	t.Cleanup(reader.Close)
	for {
		event, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return reader
		}
		require.NoError(t, err)
		visit(reader, event)
	}
}

// summarize says what an event does, or is "" if it does nothing to tables.
func summarize(t *testing.T, e *Event) string {
	switch e.Kind {
	case TableMap:
		database, table := e.TableName()
		return fmt.Sprintf(" map %s.%s;", database, table)
	case Rows:
		images, err := e.Images()
		require.NoError(t, err)
		require.True(t, images.Whole)
		require.Equal(t, 5, images.Columns)
		verbs := map[source.Operation]string{source.Insert: "insert", source.Update: "update", source.Delete: "delete"}
		return fmt.Sprintf(" %s %x;", verbs[images.Operation], images.Data)
	case Prepare:
		return " prepare;"
	}
	switch {
	case e.Statement.Kind == statement.XACommit:
		return " commit " + e.XID + ";"
	case len(e.Edits) == 1 && e.Edits[0].Action == statement.Truncate && e.Strict:
		return fmt.Sprintf(" truncate %s;", e.Edits[0].Table)
	default:
		return ""
	}
}

func TestTransactionsOfRealServers(t *testing.T) {
	const (
		server = "c5a9d21a-03ad-11f2-8fa5-02fc00000001"
		// The images are a bitmap of NULLs, and then the values.
		named   = "00" + "01000000" + "03006f6e65" + "02" + "03" + "800132"
		unnamed = "02" + "01000000" + "02" + "03" + "800132"
	)
	hundredZs := strings.Repeat("7a", 100)
	for name, wanted := range map[string][]string{
		"mysql.binlog": {
			server + ":1 map shop.t; insert " + named + ";",
			server + ":2 map shop.t; update " + named + unnamed + ";",
			server + ":3 map shop.t; delete " + unnamed + ";",
			server + ":4 truncate shop.t;",
			server + ":blue:1 map shop.t; insert 1e02000000; prepare; XA",
			server + ":blue:2 commit x 78 , x  , 1 ;",
		},
		"mysql-compressed.binlog": {server + ":5 map shop.t; insert 1c030000006400" + hundredZs + ";"},
		"mariadb.binlog": {
			"0-7-1 map shop.t; insert fc0300000064" + hundredZs + ";",
			"0-7-2 truncate shop.t;",
			"0-7-3 map shop.t; insert fe02000000; prepare; XA",
			"0-7-4 commit x 78 , x  , 1 ;",
		},
	} {
		var transactions []string
		var summary string
		reader := eachEvent(t, name, func(r *Reader, e *Event) {
			if e.Begins {
				summary = r.Transaction.GTID.Range(1)
			}
			summary += summarize(t, e)
			if e.Ends && r.Transaction.XA {
				summary += " XA"
			}
			if e.Ends {
				transactions = append(transactions, summary)
			}
		})
		require.Equal(t, wanted, transactions)
		require.False(t, reader.Inside)
		require.EqualValues(t, FirstOffset, reader.End.Offset, "the last event names the next file")
		require.Greater(t, reader.End.File, int64(1))
	}
}

func TestPlacesAndTimesAreThoseThatGoMySQLReads(t *testing.T) {
	var wanted, found [][2]int64
	parser := replication.NewBinlogParser()
	for _, raw := range readFixture(t, "mysql.binlog") {
		parsed, err := parser.Parse(raw)
		require.NoError(t, err)
		start := int64(parsed.Header.LogPos - parsed.Header.EventSize)
		switch gtid := parsed.Event.(type) {
		case *replication.GTIDEvent:
			wanted = append(wanted, [2]int64{start, int64(gtid.ImmediateCommitTimestamp)})
		case *replication.GtidTaggedLogEvent:
			wanted = append(wanted, [2]int64{start, int64(gtid.ImmediateCommitTimestamp)})
		}
	}
	eachEvent(t, "mysql.binlog", func(r *Reader, e *Event) {
		if e.Begins {
			found = append(found, [2]int64{r.Transaction.At.Offset, r.Transaction.Time.UnixMicro()})
		}
	})
	require.Len(t, found, 6)
	require.Equal(t, wanted, found)
}

func TestColumns(t *testing.T) {
	for name, varcharBytes := range map[string]uint16{"mysql.binlog": 300, "mariadb.binlog": 100} {
		var names []string
		var fields []convert.Field
		eachEvent(t, name, func(_ *Reader, e *Event) {
			if e.Kind != TableMap {
				return
			}
			var err error
			names, fields, err = e.Columns()
			require.NoError(t, err)
			clear(e.Body) // as the next packet would
		})
		require.Equal(t, []string{"id", "name", "size", "tags", "price"}, names)
		require.Equal(t, []convert.Field{
			{Code: mysql.MYSQL_TYPE_LONG},
			{Code: mysql.MYSQL_TYPE_VARCHAR, Meta: varcharBytes},
			{Code: mysql.MYSQL_TYPE_ENUM, Meta: 1, Labels: [][]byte{[]byte("s"), []byte("m")}},
			{Code: mysql.MYSQL_TYPE_SET, Meta: 1, Labels: [][]byte{[]byte("a"), []byte("b")}},
			{Code: mysql.MYSQL_TYPE_NEWDECIMAL, Meta: 6<<8 | 2},
		}, fields)
	}
}

const postHeader = "\x01\x00\x00\x00\x00\x00\x00\x00"

func TestImagesThatLackAColumn(t *testing.T) {
	// An update of nine columns has two bitmaps of two bytes.
	for bitmaps, whole := range map[string]bool{
		"\xff\x01\xff\x01": true,
		"\xff\xff\xff\xff": true,
		"\xff\xfe\xff\x01": false,
		"\xff\x01\x7f\x01": false,
	} {
		event := Event{Type: replication.UPDATE_ROWS_EVENTv1, Body: []byte(postHeader + "\x09" + bitmaps + "rows")}
		images, err := event.Images()
		require.NoError(t, err)
		wanted := Images{Operation: source.Update, Columns: 9, Whole: whole, Data: []byte("rows")}
		wanted.Present = []byte(bitmaps[:2])
		wanted.PresentAfter = []byte(bitmaps[2:])
		require.Equal(t, wanted, images)
	}
}

func TestOffsetsBeyondFourGiB(t *testing.T) {
	r := Reader{End: Coordinates{Offset: 1<<32 - 10}}
	r.advance(20)
	require.EqualValues(t, 1<<32+20, r.End.Offset)
	r.advance(0)
	r.advance(50)
	require.EqualValues(t, 1<<32+50, r.End.Offset)
}

func TestAChangedByteFailsTheChecksum(t *testing.T) {
	events := readFixture(t, "mysql.binlog")
	events[4][headerBytes]++
	require.ErrorContains(t, readAll(events...), "wrong checksum")
}

func TestDamagedEvents(t *testing.T) {
	const (
		names = postHeader + "\x01d\x00\x01t\x00"
		// enumMap has one column, an ENUM.
		enumMap = names + "\x01\xfe\x02\xf7\x01\x00"
		huge    = "\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"
		// plainPayload is the header of a transaction that is not compressed after all.
		plainPayload = "\x02\x03\xfc\xff\x00\x00"
		emptyZlib    = "\x78\x9c\x03\x00\x00\x00\x00\x01"
		oneColumn    = postHeader + "\x01\x01"

		tableMap       = replication.TABLE_MAP_EVENT
		payload        = replication.TRANSACTION_PAYLOAD_EVENT
		compressedRows = replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1
	)
	claiming := func(size string) string { return strings.Repeat("\x00", 9) + size + strings.Repeat("\x00", 6) }
	nested := string(newEvent(payload, []byte(plainPayload)))
	require.NoError(t, readAll(newEvent(tableMap, []byte(enumMap)), []byte(nested)))

	for name, c := range map[string]struct {
		kind        replication.EventType
		body, cause string
	}{
		"short description": {replication.FORMAT_DESCRIPTION_EVENT, "", "description"},
		"short rotation":    {replication.ROTATE_EVENT, "log.1", "next file"},
		"short prepare":     {replication.XA_PREPARE_LOG_EVENT, "", "XA"},
		"short GTID":        {replication.GTID_EVENT, "\x00abc", "GTID"},
		"empty tagged GTID": {replication.GTID_TAGGED_LOG_EVENT, "\x02\x06\x00", "GTID"},
		"short statement":   {replication.QUERY_EVENT, "12345678\x00\x00\x00\xff\xff", "statement"},
		"short sql_mode":    {replication.QUERY_EVENT, "12345678\x00\x00\x00\x02\x00\x01\x00\x00COMMIT", "settings"},
		"no columns":        {tableMap, names + "\x00\x00", "table map"},
		"many columns":      {tableMap, names + huge, "table map"},
		"many labels":       {tableMap, enumMap + "\x06\x09" + huge, "table map"},
		"too many names":    {tableMap, enumMap + "\x04\x04\x01a\x01b", "table map"},
		"wide rows":         {replication.WRITE_ROWS_EVENTv1, postHeader + huge, "rows"},
		"short extra data":  {replication.WRITE_ROWS_EVENTv2, postHeader + "\x01\x00\x01\x01", "rows"},
		"claimed 1 GiB":     {compressedRows, oneColumn + "\x84\x40\x00\x00\x00" + emptyZlib, "unpacked"},
		"claimed 4 GiB":     {compressedRows, oneColumn + "\x84\xff\xff\xff\xff" + emptyZlib, "limit"},
		"endless header":    {payload, "\x01\x01\x00", "header"},
		"not zstd":          {payload, "\x00this is not compressed", "unpacked"},
		"wide window":       {payload, "\x00\x28\xb5\x2f\xfd\x00\x98\x01\x00\x00", "window"},
		"tiny inner event":  {payload, plainPayload + claiming("\x05\x00\x00\x00"), "shorter"},
		"large inner event": {payload, plainPayload + claiming("\x00\x00\x00\x40"), "unpacked"},
		"nested payload":    {payload, plainPayload + nested, "another"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := readAll(newEvent(c.kind, []byte(c.body)))
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, ErrDamaged, name)
		require.ErrorContains(t, err, c.cause, name)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20), name)
	}
}

func requireEventOrDamage(t *testing.T, events ...[]byte) {
	if err := readAll(events...); err != nil {
		require.ErrorIs(t, err, ErrDamaged)
	}
}

func TestEveryEventCutShort(t *testing.T) {
	for _, name := range fixtures {
		for _, raw := range uncheckedEvents(t, name) {
			for length := range raw {
				require.ErrorIs(t, readAll(raw[:length:length]), ErrDamaged)
			}
			body := rawEvent(raw).body()
			for length := range body {
				requireEventOrDamage(t, slices.Clip(newEvent(rawEvent(raw).eventType(), body[:length])))
			}
		}
	}
}

func FuzzLog(f *testing.F) {
	for _, name := range fixtures {
		f.Add(bytes.Join(readFixture(f, name), nil))
		f.Add(bytes.Join(uncheckedEvents(f, name), nil))
	}
	f.Fuzz(func(t *testing.T, log []byte) { requireEventOrDamage(t, splitEvents(log)...) })
}

// FuzzEvent keeps the header right, so that every input reaches the decoder of a body.
func FuzzEvent(f *testing.F) {
	for _, name := range fixtures {
		for _, raw := range uncheckedEvents(f, name) {
			f.Add(byte(rawEvent(raw).eventType()), rawEvent(raw).body())
		}
	}
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		requireEventOrDamage(t, slices.Clip(newEvent(replication.EventType(kind), body)))
	})
}
