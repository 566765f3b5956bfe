package pgoutput

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/catalog/catalogtest"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/review"
	"serac/replication/source/postgres/internal/wal"
)

// The messages are about a table (id, a), and spelled as the protocol's documentation has them.

func u32(n uint32) string { return string(binary.BigEndian.AppendUint32(nil, n)) }

func u64(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

var oid = u32(catalogtest.OID)

func begin(xid uint32, lsn uint64) string { return "B" + u64(lsn) + u64(0) + u32(xid) }

func commit(lsn uint64) string { return "C\x00" + u64(lsn) + u64(lsn+1) + u64(0) }

// relation has the key id, and some text columns.
func relation(columns ...string) string {
	message := "R" + oid + "public\x00t\x00d" + u32(uint32(1 + len(columns)))[2:]
	message += "\x01id\x00" + u32(pgtype.Int4OID) + u32(math.MaxUint32)
	for _, name := range columns {
		message += "\x00" + name + "\x00" + u32(pgtype.TextOID) + u32(math.MaxUint32)
	}
	return message
}

// tuple takes n for NULL, and u for an unchanged value.
func tuple(kind string, values ...string) string {
	spelled := kind + u32(uint32(len(values)))[2:]
	for _, value := range values {
		if value != "n" && value != "u" {
			spelled += "t" + u32(uint32(len(value)))
		}
		spelled += value
	}
	return spelled
}

func insert(values ...string) string { return "I" + oid + tuple("N", values...) }

var truncate = "T" + u32(1) + "\x00" + oid

// in is a message as it comes in a running transaction.
func in(xid uint32, message string) string { return message[:1] + u32(xid) + message[1:] }

// journal is a sink that spells out what it gets.
type journal []string

func (j *journal) Begin(_ context.Context, t source.Transaction) error {
	*j = append(*j, "begin "+t.ID)
	return nil
}

func (j *journal) Change(change source.Change) error {
	words := []string{[]string{"insert", "update", "delete", "truncate", "skipped", "rekey"}[change.Operation]}
	for _, r := range []row.Row{change.OldKey, change.New} {
		for i, cell := range r.Cells(nil) {
			switch {
			case cell.IsNull():
				words = append(words, "NULL")
			case cell.IsUnchanged():
				words = append(words, "unchanged")
			case i == 0:
				words = append(words, fmt.Sprint(binary.BigEndian.Uint32(cell.Value())))
			default:
				words = append(words, string(cell.Value()))
			}
		}
	}
	*j = append(*j, strings.Join(words, " "))
	return nil
}

func (j *journal) Reach(position source.Position) { *j = append(*j, "reach "+string(position[15:])) }

func (*journal) NewSpool() source.Spool { return &memorySpool{} }

type memorySpool struct{ bytes.Buffer }

func (*memorySpool) Spill() error { return nil }

func (*memorySpool) Close() error { return nil }

// followed returns the table, as a review at the LSN 0x50 has found it.
func followed(t *testing.T) *follow.Set {
	now := fingerprint.New(catalogtest.Table("a"), catalog.Types{})
	described, err := now.Describe(nil)
	require.NoError(t, err)
	return &follow.Set{
		Review: review.Result{Position: wal.Position(0x50)},
		Tables: []*follow.Table{{
			Transition: fingerprint.Transition{Before: now, Now: now},
			Columns:    described.Columns,
			Until:      source.Present,
		}},
	}
}

func decode(t *testing.T, config source.Config, tables *follow.Set, messages ...string) (journal, error) {
	var sink journal
	reader := NewReader(config, nil, tables, &sink)
	defer func() { require.NoError(t, reader.Close()) }()
	for _, message := range messages {
		if err := reader.Take(t.Context(), []byte(message)); err != nil {
			return sink, err
		}
	}
	return sink, nil
}

func TestEachOperation(t *testing.T) {
	got, err := decode(t, source.Config{ChangeLog: true}, followed(t),
		begin(7, 0x10), relation("a"),
		insert("1", "n"),
		"U"+oid+tuple("K", "1", "n")+tuple("N", "2", "u"),
		"U"+oid+tuple("O", "2", "large")+tuple("N", "2", "u"),
		"D"+oid+tuple("K", "2", "n"),
		"D"+oid+tuple("O", "3", "whole"),
		"I"+u32(1)+tuple("N", "of another table"),
		truncate,
		commit(0x10))
	require.NoError(t, err)
	require.Equal(t, journal{
		"begin 7", "insert 1 NULL", "update 1 2 unchanged", "update 2 2 large", "delete 2", "delete 3 3 whole",
		"truncate", "reach 11",
	}, got)
}

func TestTransactionsThatAreLeftOut(t *testing.T) {
	tables := followed(t)
	tables.Tables[0].Since = wal.Position(0x20)
	got, err := decode(t, source.Config{LocalOnly: true, Skip: wal.Position(0x30)}, tables,
		begin(1, 0x10), relation("a"), insert("1", "too early"), commit(0x10),
		begin(2, 0x20), "O"+u64(0)+"other\x00", insert("2", "foreign"), commit(0x20),
		begin(3, 0x30), insert("3", "skipped"), commit(0x30),
		begin(4, 0x40), insert("4", "taken"))
	require.NoError(t, err)
	require.Equal(t, journal{
		"begin 1", "reach 11", "begin 2", "reach 21", "begin 3", "skipped", "reach 31", "begin 4", "insert 4 taken",
	}, got)
}

func TestARunningTransactionIsDecodedAtItsCommit(t *testing.T) {
	got, err := decode(t, source.Config{}, followed(t),
		"S"+u32(10)+"\x01", in(10, relation("a")), in(10, insert("1", "kept")),
		in(11, insert("2", "in a savepoint")), in(12, insert("3", "in one within that")), "E",
		"S"+u32(20)+"\x01", in(20, insert("4", "aborted")), "E",
		"A"+u32(10)+u32(12), "A"+u32(10)+u32(11), "A"+u32(20)+u32(20),
		begin(30, 0x10), commit(0x10),
		"S"+u32(10)+"\x00", in(10, insert("5", "kept too")), "E",
		"c"+u32(10)+commit(0x20)[1:])
	require.NoError(t, err)
	require.Equal(t, journal{"begin 30", "reach 11", "begin 10", "insert 1 kept", "insert 5 kept too", "reach 21"}, got)
}

func TestOtherColumnsAreStaleBeforeTheReviewAndAChangeAfterIt(t *testing.T) {
	_, err := decode(t, source.Config{}, followed(t), begin(1, 0x10), relation("a", "b"), insert("1", "x", "y"))
	var stale *source.Stale
	require.ErrorAs(t, err, &stale)
	_, err = decode(t, source.Config{}, followed(t), begin(1, 0x60), relation("a", "b"), insert("1", "x", "y"))
	require.ErrorIs(t, err, source.ErrChanged)
}

func TestAnExpectedTruncateMustEndItsTransaction(t *testing.T) {
	tables := followed(t)
	tables.Tables[0].Truncate = fingerprint.ExpectedTruncate{XID: 7, Otherwise: "It was rewritten."}
	_, err := decode(t, source.Config{}, tables, begin(7, 0x10), relation("a"), truncate, insert("1", "x"))
	require.EqualError(t, err, "It was rewritten.")
}

func TestAChangeThatIsCutShortIsAnError(t *testing.T) {
	whole := insert("1", "x")
	for length := 1; length < len(whole); length++ {
		_, err := decode(t, source.Config{}, followed(t), begin(1, 0x10), relation("a"), whole[:length])
		require.ErrorIs(t, err, client.ErrProtocol, length)
	}
}

func TestWhatALaterReleaseMaySendIsRefused(t *testing.T) {
	for message, cause := range map[string]string{
		"Z":                                    "a message of the type 'Z'",
		"I" + oid + tuple("X", "1", "n"):       `a row of table "public.t" of the kind 'X'`,
		"I" + oid + "N\x00\x02zz":              `a value of table "public.t" in the form 'z'`,
		"R" + oid + "public\x00t\x00x\x00\x00": `the replica identity 'x' of table "public.t"`,
	} {
		_, err := decode(t, source.Config{}, followed(t), begin(1, 0x10), relation("a"), message)
		var refusal *source.Refusal
		require.ErrorAs(t, err, &refusal)
		require.ErrorContains(t, refusal, cause)
	}
}

type discardingSink struct{ journal }

func (*discardingSink) Change(source.Change) error { return nil }

func TestAChangeAllocatesNothing(t *testing.T) {
	reader := NewReader(source.Config{}, nil, followed(t), &discardingSink{})
	update := []byte("U" + oid + tuple("K", "1", "n") + tuple("N", "2", "text"))
	for _, message := range []string{begin(1, 0x10), relation("a"), string(update)} {
		require.NoError(t, reader.Take(t.Context(), []byte(message)))
	}
	require.Zero(t, testing.AllocsPerRun(100, func() { _ = reader.Take(t.Context(), update) }))
}
