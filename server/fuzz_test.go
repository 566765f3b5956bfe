package server

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
)

type messages = []pgproto3.FrontendMessage

// filler follows each input. It is more than the server reads ahead, so the client leaves only once the input
// has been answered; and as a message it is too long, so a server that has kept in step ends the connection.
var filler = bytes.Repeat([]byte{'X'}, 128<<10)

// exchange sends the input and leaves. It returns the types of the replies, which must be well formed.
func (f *fixture) exchange(t *testing.T, c client, input []byte) (replies []byte) {
	go func() {
		defer c.Close()
		if _, err := c.Write(input); err == nil {
			_, _ = c.Write(filler) // the server may have closed by now
		}
	}()
	malformed := make(chan error, 1)
	go func() {
		var err error
		replies, err = readReplies(c)
		malformed <- err
	}()
	select {
	case <-c.released:
	case <-time.After(testbed.Patience):
		t.Fatal("the server hangs")
	}
	require.NoError(t, <-malformed)
	require.Empty(t, f.errorLog.take())
	return replies
}

func readReplies(c client) (types []byte, err error) {
	defer c.Close()
	input := &watchedReader{Reader: bufio.NewReader(c)}
	// A request for encryption is refused with one byte.
	for next, _ := input.Peek(1); !c.loggedIn && string(next) == "N"; next, _ = input.Peek(1) {
		_, _ = input.Discard(1) // Peek has seen it
	}
	for frontend := pgproto3.NewFrontend(input, io.Discard); ; {
		reply, err := frontend.Receive()
		if input.ended && err != nil {
			return types, nil
		} else if err != nil {
			return types, err
		}
		encoded, err := reply.Encode(nil)
		if err != nil {
			return types, err
		}
		types = append(types, encoded[0])
	}
}

// watchedReader tells the end of the connection from a reply that cannot be decoded.
type watchedReader struct {
	*bufio.Reader
	ended bool
}

func (r *watchedReader) Read(into []byte) (int, error) {
	n, err := r.Reader.Read(into)
	r.ended = err != nil
	return n, err
}

func encode(f *testing.F, sequence ...pgproto3.FrontendMessage) (encoded []byte) {
	for _, message := range sequence {
		var err error
		encoded, err = message.Encode(encoded)
		require.NoError(f, err)
	}
	return encoded
}

// FuzzLogin checks that no bytes from a stranger harm the server or get a session.
func FuzzLogin(f *testing.F) {
	startup := func(version uint32, name, value string) *pgproto3.StartupMessage {
		return &pgproto3.StartupMessage{
			ProtocolVersion: version,
			Parameters:      map[string]string{"user": "postgres", name: value},
		}
	}
	first := &pgproto3.SASLInitialResponse{AuthMechanism: mechanism, Data: []byte("n,,n=,r=nonce")}
	proof := &pgproto3.SASLResponse{Data: []byte("c=biws,r=nonce,p=cHJvb2Y=")}
	for _, seed := range []messages{
		{},
		{&pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{},
			startup(pgproto3.ProtocolVersion30, "database", "serac"), first, proof},
		{startup(pgproto3.ProtocolVersion32, "_pq_.extension", "on"), first, &pgproto3.Query{String: "SELECT 1"}},
		{startup(pgproto3.ProtocolVersion30, "options", `-c search_path=a\ b --time-zone=UTC`),
			&pgproto3.PasswordMessage{Password: password}},
		{startup(pgproto3.ProtocolVersion30, "user", "stranger"), first, proof},
		{startup(pgproto3.ProtocolVersion30, "replication", "database")},
		{&pgproto3.CancelRequest{ProcessID: 1, SecretKey: []byte("four")}},
	} {
		f.Add(encode(f, seed...))
	}
	server := newFixture(f)
	f.Fuzz(func(t *testing.T, input []byte) {
		require.NotContains(t, string(server.exchange(t, server.dial(), input)), "Z", "the server is ready for a query")
	})
}

func query(text string) *pgproto3.Query { return &pgproto3.Query{String: text} }

func copyData(text string) *pgproto3.CopyData { return &pgproto3.CopyData{Data: []byte(text)} }

// sessionSeeds leave their changes uncommitted, so that one input seldom affects the next.
var sessionSeeds = []messages{
	{query("SELECT 1; SHOW TimeZone"), query(""), query("SET application_name = 'a'"), &pgproto3.Terminate{}},
	{
		&pgproto3.Parse{Name: "s", Query: "SELECT $1, $2::text[], $3::numeric", ParameterOIDs: []uint32{23}},
		&pgproto3.Describe{ObjectType: ofStatement, Name: "s"},
		&pgproto3.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{1, 0, 1}, ResultFormatCodes: []int16{1},
			Parameters: [][]byte{{0, 0, 0, 7}, []byte("{a,NULL}"), {0, 1, 0, 0, 0, 0, 0, 2, 0, 5}}},
		&pgproto3.Describe{ObjectType: ofPortal}, &pgproto3.Execute{},
		&pgproto3.Close{ObjectType: ofStatement, Name: "s"}, &pgproto3.Sync{},
	},
	{
		query("BEGIN"), &pgproto3.Parse{Query: "SELECT generate_series(1, 5)"}, &pgproto3.Bind{DestinationPortal: "p"},
		&pgproto3.Execute{Portal: "p", MaxRows: 2}, &pgproto3.Flush{}, &pgproto3.Sync{}, &pgproto3.Execute{Portal: "p"},
		&pgproto3.Execute{Portal: "p"}, &pgproto3.Close{ObjectType: ofPortal, Name: "p"},
		&pgproto3.Sync{}, query("ROLLBACK"),
	},
	{
		query("BEGIN; DECLARE c CURSOR FOR SELECT * FROM t"), &pgproto3.Describe{ObjectType: ofPortal, Name: "c"},
		&pgproto3.Parse{Query: "FETCH 1 c"},
		&pgproto3.Bind{ResultFormatCodes: []int16{1, 0}}, &pgproto3.Execute{MaxRows: 1},
		query("CLOSE c"), &pgproto3.Execute{}, &pgproto3.Sync{},
	},
	{
		query("PREPARE s (int) AS SELECT $1"),
		&pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{nil}}, &pgproto3.Execute{},
		&pgproto3.Parse{Query: "EXECUTE s (1)"}, &pgproto3.Bind{},
		query("DEALLOCATE ALL"), &pgproto3.Execute{}, &pgproto3.Sync{},
	},
	{&pgproto3.Parse{Query: "SELEC"}, &pgproto3.Bind{}, &pgproto3.Sync{}, &pgproto3.Parse{}, &pgproto3.Bind{},
		&pgproto3.Execute{}, &pgproto3.Sync{}},
	{query("BEGIN; COPY t FROM STDIN (FORMAT csv)"), copyData("2,\"a"), &pgproto3.Flush{}, copyData("b\"\n"),
		&pgproto3.CopyDone{}, query("COPY t TO STDOUT")},
	{
		query("BEGIN"), &pgproto3.Parse{Query: "COPY t FROM STDIN (FORMAT binary)"},
		&pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{},
		copyData(
			"PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x04\x00\x00\x00\x03\xff\xff\xff\xff"),
		&pgproto3.CopyFail{Message: "no"}, &pgproto3.Sync{},
	},
	{query("COPY t FROM STDIN"), query("SELECT 1")},
	{&pgproto3.FunctionCall{
		Function:       1,
		ArgFormatCodes: []uint16{1},
		Arguments:      [][]byte{{1}, nil},
	}, copyData("x"), &pgproto3.PasswordMessage{}},
}

// outOfBounds are the statements that would connect to another host, or lock the next input out.
var outOfBounds = regexp.MustCompile(`(?i)subscription|password`)

// fuzzSession checks that no input after a login harms the server or another session.
func fuzzSession(f *testing.F, toWire func([]byte) []byte) {
	server := newFixture(f)
	bystander, _ := server.logIn(f)
	f.Cleanup(func() { _ = bystander.Conn().Close() })
	require.NoError(f, bystander.Exec(f.Context(), "SET statement_timeout = 0").Close())
	require.NoError(f,
		bystander.Exec(f.Context(), "CREATE TABLE t (id integer, name text); INSERT INTO t VALUES (1, 'a')").Close())
	f.Fuzz(func(t *testing.T, input []byte) {
		if input = toWire(input); outOfBounds.Match(input) {
			t.Skip()
		}
		conn, c := server.logIn(t)
		_, err := conn.Hijack()
		require.NoError(t, err)
		server.exchange(t, c, input)
		require.NoError(t, bystander.Exec(t.Context(), "SHOW TimeZone").Close())
	})
}

// FuzzSessionBytes mostly damages the framing.
func FuzzSessionBytes(f *testing.F) {
	for _, seed := range sessionSeeds {
		f.Add(encode(f, seed...))
	}
	fuzzSession(f, slices.Clone)
}

// FuzzSessionMessages keeps the framing right, so as to get further. Its input has no lengths, only separators.
func FuzzSessionMessages(f *testing.F) {
	const separator, lengthBytes = "\xfe\xfd", 4
	for _, seed := range sessionSeeds {
		var input []byte
		for _, message := range seed {
			input = slices.Concat(input, slices.Delete(encode(f, message), 1, 1+lengthBytes), []byte(separator))
		}
		f.Add(input)
	}
	fuzzSession(f, func(input []byte) (wire []byte) {
		for message := range bytes.SplitSeq(input, []byte(separator)) {
			if len(message) > 0 {
				wire = binary.BigEndian.AppendUint32(append(wire, message[0]), uint32(lengthBytes+len(message[1:])))
				wire = append(wire, message[1:]...)
			}
		}
		return wire
	})
}
