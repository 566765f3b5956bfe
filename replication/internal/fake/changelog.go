package fake

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
)

// LogEntry is a row of the change log of a table (id, n).
type LogEntry struct {
	Sequence  int64
	Operation string
	// Transaction is "" unless the source has sent the change.
	Transaction string
	At          source.Position
	// OldID and OldN are ID and N, unless an update has changed them as a part of the key. A NULL is 0.
	OldID, OldN, ID, N uint32
}

// ChangeLog is all entries of one, in order.
type ChangeLog []LogEntry

// ChangeLog reads that of a table. It fails if the sequence has a gap.
func (h *Host) ChangeLog(t *testing.T, table string) (log ChangeLog) {
	t.Helper()
	latest := h.Latest(t, Name(table).ChangeLog())
	columns := latest.Columns()
	require.NoError(t, latest.Scan(t.Context(), columns, func(r row.Row) error {
		cells := r.Cells(nil)
		value := func(name string) []byte { return cells[row.IndexOf(columns, name)].Value() }
		entry := LogEntry{
			Sequence:    int64(binary.BigEndian.Uint64(value("_sequence"))),
			Operation:   string(value("_op")),
			Transaction: string(value("_transaction")),
			At:          source.Position(value("_position")),
			ID:          numberOrZero(value("id")),
			N:           numberOrZero(value("n")),
		}
		old := struct{ ID, N uint32 }{entry.ID, entry.N}
		if key := value("_old_key"); len(key) > 0 {
			require.NoError(t, json.Unmarshal(key, &old))
		}
		entry.OldID = old.ID
		entry.OldN = old.N
		log = append(log, entry)
		return nil
	}))
	slices.SortFunc(log, func(a, b LogEntry) int { return cmp.Compare(a.Sequence, b.Sequence) })
	for i, entry := range log {
		require.EqualValues(t, i+1, entry.Sequence, "the change log of %q", table)
	}
	return log
}

func numberOrZero(value []byte) uint32 {
	if len(value) == 0 {
		return 0
	}
	return binary.BigEndian.Uint32(value)
}

// Replay returns the rows that the entries lead to.
func (l ChangeLog) Replay() Rows {
	rows := Rows{}
	for _, entry := range l {
		delete(rows, entry.OldID)
		switch entry.Operation {
		case "truncate":
			clear(rows)
		case "copy", "insert", "update":
			rows[entry.ID] = entry.N
		}
	}
	return rows
}

// ReplayWhole is Replay for a table whose key is the whole row. An id that remains more than once has the sum of its n.
func (l ChangeLog) ReplayWhole() Rows {
	var all [][2]uint32
	for _, entry := range l {
		at := slices.Index(all, [2]uint32{entry.OldID, entry.OldN})
		if at >= 0 && (entry.Operation == "update" || entry.Operation == "delete") {
			all = slices.Delete(all, at, at+1)
		}
		switch entry.Operation {
		case "truncate":
			all = nil
		case "copy", "insert", "update":
			all = append(all, [2]uint32{entry.ID, entry.N})
		}
	}
	rows := Rows{}
	for _, r := range all {
		rows[r[0]] += r[1]
	}
	return rows
}

// SentSince is that of Database, by the entries that have a transaction.
func (l ChangeLog) SentSince(from source.Position) (sent []Sent) {
	operations := map[string]source.Operation{
		"insert":   source.Insert,
		"update":   source.Update,
		"delete":   source.Delete,
		"truncate": source.Truncate,
	}
	for _, entry := range l {
		if entry.Transaction != "" && entry.At >= from {
			sent = append(sent, Sent{entry.At, operations[entry.Operation], entry.ID})
		}
	}
	return sent
}
