// Package sqltest runs statements in a database in the test's own process, for the tests of the packages under sql.
package sqltest

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/internal/testbed/inprocess"
	"serac/sql"
)

// Session is a client that keeps its notices.
type Session struct {
	*sql.Session
	Database *sql.Database
	// Notices are the messages of those that the last request has sent.
	Notices []string
	// Input is the data for COPY FROM STDIN.
	Input string
	// Terminated gets the reason if the server ends the connection.
	Terminated chan error

	t testing.TB
}

// Open returns a session of the superuser in an empty database, which lasts until the test ends.
func Open(t testing.TB) *Session {
	options := inprocess.Options{Dir: t.TempDir(), Warehouse: t.TempDir(), Password: "secret"}
	database, closeDatabase := inprocess.Open(t, options)
	t.Cleanup(func() { require.NoError(t, closeDatabase()) })
	return (&Session{Database: database, t: t}).Connect(sql.Superuser)
}

// Connect opens another session in the same database.
func (s *Session) Connect(user string) *Session {
	other := &Session{Database: s.Database, Terminated: make(chan error, 1), t: s.t}
	var err error
	other.Session, err = s.Database.NewSession(sql.Login{
		User: user, Database: "serac", Limits: sql.Limits{Sessions: 10},
		Client: sql.Client{Terminate: func(cause error) { other.Terminated <- cause }},
		Notify: func(_ pgerror.Severity, report *pgerror.Error) {
			other.Notices = append(other.Notices, report.Message)
		},
	})
	require.NoError(s.t, err)
	s.t.Cleanup(other.Close)
	return other
}

// Run sends a request that must succeed. It returns the last statement's rows, with | between the values and ; between
// the rows, or its command tag if it is no query.
func (s *Session) Run(text string) string {
	s.t.Helper()
	answer, err := s.request(text)
	require.NoError(s.t, err, text)
	return answer
}

// Fails sends a request that must fail with a SQLSTATE, and returns the error.
func (s *Session) Fails(code, text string) pgerror.Error {
	s.t.Helper()
	_, err := s.request(text)
	require.Error(s.t, err, text)
	report := pgerror.From(err, "")
	require.Equal(s.t, code, report.Code, "%s: %v", text, err)
	return *report
}

func (s *Session) request(text string) (answer string, err error) {
	s.Notices = nil
	statements, err := sql.Parse(text)
	require.NoError(s.t, err)
	for _, statement := range statements {
		answer, err = s.Call(sql.Call{Statement: statement})
		if err != nil {
			s.Fail()
			return "", err
		}
	}
	return answer, s.EndRequest()
}

// Call executes one statement, and returns what Run does. It does not end the request.
func (s *Session) Call(call sql.Call) (string, error) {
	call.Input = func(int, bool) io.Reader { return strings.NewReader(s.Input) }
	result, err := s.Execute(s.t.Context(), call)
	if err != nil {
		return "", err
	}
	defer result.Close()
	if result.Fields == nil && result.Copy == nil {
		return result.Tag(0), nil
	}
	var rows []string
	for {
		values, err := result.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(rows, ";"), nil
		}
		if err != nil {
			return "", err
		}
		rows = append(rows, string(bytes.Join(values, []byte("|"))))
	}
}
