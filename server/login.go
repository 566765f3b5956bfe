package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"serac/internal/pgerror"
	"serac/sql"
)

const (
	maxLoginMessageBytes = 4 << 10
	mechanism            = "SCRAM-SHA-256"
	boundMechanism       = mechanism + "-PLUS"
	// Protocol 3.0 has room for a cancel key of four bytes only.
	shortKeyBytes, longKeyBytes = 4, 32
)

// logIn answers the startup messages. It leaves the connection without a session if the client came only to cancel.
func (s *server) logIn(ctx context.Context, c *connection) error {
	c.input.SetMaxBodyLen(maxLoginMessageBytes)
	for {
		message, err := c.input.ReceiveStartupMessage()
		if err != nil {
			return err
		}
		switch message := message.(type) {
		case *pgproto3.StartupMessage:
			return s.startSession(ctx, c, message)
		case *pgproto3.CancelRequest:
			s.cancel(message.ProcessID, message.SecretKey)
			return nil
		default: // a request for encryption, which is either not offered or already in use
			if err := cmp.Or(c.output.WriteByte('N'), c.output.Flush()); err != nil {
				return err
			}
		}
	}
}

func (s *server) startSession(ctx context.Context, c *connection, startup *pgproto3.StartupMessage) error {
	// A cancel request needs no TLS: many drivers send it in the clear, and its key can do nothing else.
	if s.limits.TLS != nil && !s.limits.TLSOptional && !c.encrypted {
		return pgerror.New(pgerror.InvalidAuthorization, "this server accepts only connections that use TLS").
			WithHint("Connect with sslmode=require or verify-full, or start Serac with --tls-optional.")
	}
	login, extensions, err := readStartup(startup.Parameters)
	if err != nil {
		return err
	}
	if len(extensions) > 0 {
		c.send(&pgproto3.NegotiateProtocolVersion{
			NewestMinorProtocol: startup.ProtocolVersion,
			UnrecognizedOptions: extensions,
		})
	}
	if err := s.authenticate(ctx, c, login.User); err != nil {
		return err
	}
	c.cancelKey = make([]byte, longKeyBytes)
	if startup.ProtocolVersion == pgproto3.ProtocolVersion30 {
		c.cancelKey = c.cancelKey[:shortKeyBytes]
	}
	rand.Read(c.cancelKey)
	c.send(&pgproto3.AuthenticationOk{})
	login.Notify = c.notify
	login.Client = sql.Client{Address: c.address, Cancel: c.interrupt, Terminate: c.hangUp}
	login.Limits = sql.Limits{
		Sessions:          s.limits.Sessions,
		Reserved:          s.limits.ReservedSessions,
		IdleInTransaction: s.limits.IdleInTransactionTimeout,
	}
	c.session, err = s.database.NewSession(login)
	if err != nil {
		return err
	}
	c.leaveLoginQueue()
	s.register(c)
	c.send(&pgproto3.BackendKeyData{ProcessID: c.session.ProcessID(), SecretKey: c.cancelKey})
	return c.ready()
}

// In the parameter "options", a backslash keeps the next character from separating or escaping.
var (
	startupOption = regexp.MustCompile(`^\s*(?:-c\s*|--)([^\s=]+)=((?:\\.|[^\s\\])*)\s*`)
	escaped       = regexp.MustCompile(`\\(.)`)
)

// readStartup parses the parameters of a startup message.
// It also returns the protocol extensions that were asked for, of which Serac has none.
func readStartup(parameters map[string]string) (login sql.Login, extensions []string, err error) {
	login = sql.Login{
		User:     parameters["user"],
		Database: cmp.Or(parameters["database"], parameters["user"]),
		Settings: map[string]string{},
	}
	if login.User == "" {
		return login, nil, pgerror.New(pgerror.InvalidAuthorization, "no user name specified in startup packet")
	}
	for options := strings.TrimSpace(parameters["options"]); options != ""; {
		match := startupOption.FindStringSubmatch(options)
		if match == nil {
			return login, nil, pgerror.New(pgerror.SyntaxError, "invalid command-line argument for server process").
				WithHint("Write options as -c name=value.")
		}
		name := strings.ToLower(strings.ReplaceAll(match[1], "-", "_"))
		login.Settings[name] = escaped.ReplaceAllString(match[2], "$1")
		options = options[len(match[0]):]
	}
	for name, value := range parameters {
		switch {
		case name == "user", name == "database", name == "options":
		case name == "replication":
			return login, nil, pgerror.New(pgerror.FeatureNotSupported, "Serac does not accept replication connections")
		case strings.HasPrefix(name, "_pq_."):
			extensions = append(extensions, name)
		default:
			login.Settings[strings.ToLower(name)] = value
		}
	}
	return login, extensions, nil
}

func (s *server) authenticate(ctx context.Context, c *connection, user string) error {
	credentials, err := s.database.Credentials(ctx, user)
	if err != nil {
		return errCatalogUnreadable(err)
	}
	if credentials == nil {
		credentials = s.mockCredentials(user)
	}
	verifier, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return *credentials, nil })
	if err != nil {
		return err
	}
	conversation := verifier.NewConversationWithChannelBinding(c.binding)
	offered := []string{mechanism}
	if c.binding.IsSupported() {
		offered = []string{boundMechanism, mechanism}
	}
	refusal := pgerror.New(pgerror.InvalidPassword, "password authentication failed for user %q", user)

	first, err := challenge[*pgproto3.SASLInitialResponse](c, pgproto3.AuthTypeSASL,
		&pgproto3.AuthenticationSASL{AuthMechanisms: offered})
	if err != nil {
		return err
	}
	reply, err := conversation.Step(string(first.Data))
	asksForBinding := bytes.HasPrefix(first.Data, []byte("p="))
	choseBinding := first.AuthMechanism == boundMechanism
	if err != nil || !slices.Contains(offered, first.AuthMechanism) || asksForBinding != choseBinding {
		return refusal
	}
	proof, err := challenge[*pgproto3.SASLResponse](c, pgproto3.AuthTypeSASLContinue,
		&pgproto3.AuthenticationSASLContinue{Data: []byte(reply)})
	if err != nil {
		return err
	}
	if reply, err = conversation.Step(string(proof.Data)); err != nil || !conversation.Valid() {
		return refusal
	}
	// The password may have changed during the exchange, or the name have passed to another role.
	now, err := s.database.Credentials(ctx, user)
	if err != nil {
		return errCatalogUnreadable(err)
	}
	if now == nil || !bytes.Equal(now.StoredKey, credentials.StoredKey) {
		return refusal
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(reply)})
	return nil
}

// errCatalogUnreadable keeps the cause, which names the catalog's host and role, from a client that has yet to log in.
func errCatalogUnreadable(cause error) error {
	slog.Warn("could not read the roles for a login", "error", cause)
	return pgerror.New(pgerror.CannotConnectNow, "Serac cannot read its catalog").
		WithHint("The server's log has the cause.")
}

// mockCredentials lets the login of an unknown role fail just as a wrong password does.
func (s *server) mockCredentials(user string) *scram.StoredCredentials {
	salt := sha256.Sum256([]byte(s.mockSaltSeed + user))
	return &scram.StoredCredentials{
		KeyFactors: scram.KeyFactors{Salt: string(salt[:sql.SaltBytes]), Iters: sql.ScramIterations},
		StoredKey:  []byte(rand.Text()),
	}
}

// challenge sends an authentication message, and reads the answer, which must be of the given type.
func challenge[Answer pgproto3.FrontendMessage](
	c *connection, authType uint32, question pgproto3.BackendMessage,
) (answer Answer, err error) {
	c.send(question)
	if err := cmp.Or(c.output.Flush(), c.input.SetAuthType(authType)); err != nil {
		return answer, err
	}
	message, err := c.receive()
	if err != nil {
		return answer, err
	}
	answer, expected := message.(Answer)
	if !expected {
		return answer, pgerror.New(pgerror.ProtocolViolation, "expected a SASL response")
	}
	return answer, nil
}
