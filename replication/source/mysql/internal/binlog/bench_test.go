package binlog

import "testing"

// BenchmarkTransactions reads a server's whole log, up to the row images.
func BenchmarkTransactions(b *testing.B) {
	events := readFixture(b, "mysql.binlog")
	reader := newReader(nil)
	defer reader.Close()
	next := 0
	reader.Packet = func() ([]byte, error) {
		next++
		return events[next-1], nil
	}
	for b.Loop() {
		next = 0
		for next < len(events) {
			event, err := reader.Next()
			if err != nil {
				b.Fatal(err)
			}
			if event.Kind != Rows {
				continue
			}
			if _, err := event.Images(); err != nil {
				b.Fatal(err)
			}
		}
	}
}
