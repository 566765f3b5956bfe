package postgres

import (
	"testing"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/convert"
)

func TestWhatALaterReleaseMaySendIsRefused(t *testing.T) {
	const oid, oneValue = "\x00\x00\x00\x01", "\x00\x01"
	for _, c := range []struct {
		kind        pglogrepl.MessageType
		body, cause string
	}{
		{'Z', "", "a message of the type 'Z'"},
		{'I', oid + "X" + oneValue + "n", `a row of table "public.t" of the kind 'X'`},
		{'I', oid + "N" + oneValue + "z", `a value of table "public.t" in the form 'z'`},
		{'R', oid + "public\x00t\x00x\x00\x00", `the replica identity 'x' of table "public.t"`},
	} {
		shape := &fingerprint{OID: 1, Schema: "public", Name: "t", Columns: []column{{Resolved: convert.Type{OID: pgtype.TextOID}}}}
		table := &followed{reviewed: &reviewed{before: shape, now: shape}, until: source.Present}
		d := newDecoder(&link{publisher: &Publisher{}, tables: []*followed{table}}, nil)
		d.xid, d.at = 1, positionOf(1)
		d.tables[1].layout = &layout{fields: []int{0}, width: 1}
		var refusal *source.Refusal
		require.ErrorAs(t, d.decode(t.Context(), c.kind, []byte(c.body)), &refusal)
		require.Contains(t, refusal.Error(), c.cause)
	}
}
