package stream

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/catalog/catalogtest"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/follow"
	"serac/replication/source/postgres/internal/review"
	"serac/replication/source/postgres/internal/wal"
)

func TestTheCommandAsksOnlyForWhatTheReleaseAndTheTablesAllow(t *testing.T) {
	command := func(major int, columnType uint32) string {
		r := catalogtest.Table("a")
		r.Attributes[1].Type = columnType
		table := fingerprint.New(r, catalog.Types{})
		s := Stream{
			Config: source.Config{
				Slot:         "s",
				Publications: []string{"a'b", "c"},
				Binary:       true,
				Streaming:    true,
				LocalOnly:    true,
			},
			From: wal.Position(0x10),
			Conn: &client.Conn{Server: client.Server{Major: major}},
			Tables: &follow.Set{
				Tables: []*follow.Table{{Transition: fingerprint.Transition{Before: table, Now: table}}},
			},
		}
		return s.command()
	}
	const start = `START_REPLICATION SLOT "s" LOGICAL 00000000/00000010 (proto_version '2', ` +
		`publication_names '"a''b", "c"', `
	assert.Equal(t, start+"binary 'true', streaming 'true', origin 'none')", command(16, pgtype.TextOID))
	assert.Equal(t, start+"binary 'false', streaming 'false')", command(15, pgtype.PointOID))
}

func TestFeedbackMovesTheSlotOnlyAsFarAsIsAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		feedback := NewFeedback(wal.Position(10))
		go func() { _ = feedback.run(t.Context(), near) }()
		publisher := pgproto3.NewBackend(far, far)
		expect := func(after time.Duration, written, flushed uint64, wantsReply byte) {
			t.Helper()
			began := time.Now()
			message, err := publisher.Receive()
			require.NoError(t, err)
			status := message.(*pgproto3.CopyData).Data
			assert.Equal(t, after, time.Since(began))
			assert.Equal(t, written, binary.BigEndian.Uint64(status[1:]))
			assert.Equal(t, flushed, binary.BigEndian.Uint64(status[9:]))
			assert.Equal(t, wantsReply, status[33])
		}
		expect(0, 10, 10, 0)
		feedback.received.Store(30)
		expect(feedbackPeriod, 30, 10, 0)
		feedback.RequestPosition()
		expect(0, 30, 10, 1)
		feedback.Acknowledge(wal.Position(20))
		expect(0, 30, 20, 0)
	})
}

func TestHowAStreamEnds(t *testing.T) {
	filtered := &fingerprint.Table{Schema: "public", Name: "t", Routes: catalog.Routes{{Filter: "{}"}}}
	s := Stream{
		Config: source.Config{Streaming: true},
		Conn:   &client.Conn{},
		Tables: &follow.Set{
			Review: review.Result{Tables: []*review.Diff{{Transition: fingerprint.Transition{Now: filtered}}}},
		},
		Feedback: NewFeedback(""),
	}
	receive := func(message pgproto3.BackendMessage) error {
		encoded, err := message.Encode(nil)
		require.NoError(t, err)
		return s.explain(s.receive(t.Context(), pgproto3.NewFrontend(bytes.NewReader(encoded), io.Discard), nil))
	}
	assert.EqualError(t, receive(&pgproto3.CopyDone{}), "the publisher ended the stream")
	assert.ErrorContains(t, receive(&pgproto3.CopyData{Data: []byte("z")}), "a packet of the type 'z'")
	assert.ErrorContains(t, receive(&pgproto3.ErrorResponse{Code: "22012"}), `in the row filter of table "public.t"`)
	assert.ErrorIs(t, receive(&pgproto3.ErrorResponse{Code: pgerror.InternalError}), source.ErrNeedsCommitted)
}
