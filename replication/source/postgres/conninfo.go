package postgres

import (
	"context"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// libpqOnly are options of libpq that pgx lacks and that change nothing of what is replicated.
var libpqOnly = []string{
	"client_encoding", "fallback_application_name", "keepalives", "keepalives_count", "keepalives_idle",
	"keepalives_interval", "replication", "sslcompression", "tcp_user_timeout",
}

// libpqLacking are options of libpq that pgx lacks, and that would change where or how safely it connects.
var libpqLacking = []string{
	"gssdelegation", "gssencmode", "gsslib", "hostaddr", "load_balance_hosts", "requirepeer", "requiressl",
	"ssl_max_protocol_version", "ssl_min_protocol_version", "sslcrl", "sslcrldir",
}

// ownKeys are those that a restricted string may have, each with the value that keeps Serac's environment out if it is absent.
var ownKeys = map[string]string{
	"host": "", "port": "", "dbname": "", "user": "", "password": "", "options": "", "application_name": "", "connect_timeout": "0",
	"sslmode": "prefer", "sslsni": "1", "sslnegotiation": "postgres", "channel_binding": "prefer", "target_session_attrs": "any",
	"min_protocol_version": "3.0", "max_protocol_version": "3.0",
}

// imposed are in every restricted string. The last makes sure that the password is what lets it in.
var imposed = map[string]string{"passfile": "", "sslcert": "", "sslkey": "", "sslrootcert": "", "sslcertmode": "disable", "require_auth": "password,md5,scram-sha-256"}

func errInvalidConnection(cause string) error {
	return pgerror.New(pgerror.SyntaxError, "invalid connection string syntax: %s", cause).
		WithHint("Write it as 'postgres://user:password@host:5432/database', with special characters percent-encoded, or as 'host=… dbname=… user=… password=…'.")
}

// causeOf leaves out the start of pgconn's message, which is the string itself in backquotes.
func causeOf(err error) string {
	message := err.Error()
	return strings.TrimLeft(message[strings.LastIndex(message, "`: ")+1:], ": ")
}

// otherKey returns a complaint if a string has a key that is not allowed. That is checked before any file is read.
func otherKey(connection string, allowed []string) (complaint string) {
	_, err := pgconn.ParseConfigWithOptions(connection, pgconn.ParseConfigOptions{ConnStringAllowedKeys: allowed})
	if err != nil && strings.HasSuffix(err.Error(), " is not in ConnStringAllowedKeys") {
		return strings.TrimSuffix(causeOf(err), " is not in ConnStringAllowedKeys")
	}
	return ""
}

var urlWithQuery = regexp.MustCompile(`^\w+://(?:[^/@]*@[^?]*\?|[^/@]*/[^?]*\?|[^/@]*\?[^@]*$)`)

// restrict returns a string that says everything itself, so that nothing comes from Serac's variables or home folder.
func restrict(connection string) (string, error) {
	allowed := slices.Concat(slices.Collect(maps.Keys(ownKeys)), libpqOnly, libpqLacking)
	if complaint := otherKey(connection, allowed); complaint != "" {
		return "", pgerror.New(pgerror.InsufficientPrivilege, "permission denied for %s", complaint).
			WithHint("Only a subscription that a superuser owns, or has given password_required = false, may use it, since it can lend the server's files or identity.")
	}
	added := maps.Clone(imposed)
	for key, neutral := range ownKeys {
		if otherKey(connection, slices.DeleteFunc(slices.Clone(allowed), func(other string) bool { return other == key })) == "" {
			added[key] = neutral
		}
	}
	isURL := strings.HasPrefix(connection, "postgres://") || strings.HasPrefix(connection, "postgresql://")
	if isURL {
		connection = strings.TrimRight(connection, "?&")
	}
	for key, value := range added {
		switch {
		case !isURL:
			// At the end, it could become the value of a last key that has none.
			connection = fmt.Sprintf("%s='%s' %s", key, value, connection)
		case urlWithQuery.MatchString(connection):
			connection += "&" + key + "=" + value
		default:
			connection += "?" + key + "=" + value
		}
	}
	return connection, nil
}

func parseText(config source.Config) (*pgconn.Config, error) {
	text := config.Connection
	if config.Restricted {
		var err error
		if text, err = restrict(text); err != nil {
			return nil, err
		}
	}
	parsed, err := pgconn.ParseConfig(text)
	switch {
	case err != nil:
		return nil, errInvalidConnection(causeOf(err))
	// Errors would name these, and with them the password.
	case strings.Contains(parsed.Host, "@") && !strings.HasPrefix(parsed.Host, "/"):
		return nil, errInvalidConnection("it has an @ that is not percent-encoded")
	case strings.Contains(strings.ToLower(parsed.Host+" "+parsed.User+" "+parsed.Database+" "+parsed.RuntimeParams["application_name"]), "password="):
		return nil, errInvalidConnection("its keys are not separated by spaces")
	case !config.Restricted:
	case parsed.Password == "":
		return nil, source.ErrPasswordRequired("The connection string has none.")
	case parsed.RequireAuth != imposed["require_auth"] || parsed.SSLCertMode != imposed["sslcertmode"]:
		return nil, errInvalidConnection("it has a question mark that is not percent-encoded")
	}
	return parsed, nil
}

func parseConnection(config source.Config) (*pgconn.Config, error) {
	parsed, err := parseText(config)
	if err != nil {
		return nil, err
	}
	settings := map[string]string{"application_name": config.Subscription}
	for name, value := range parsed.RuntimeParams {
		switch {
		case value == "" && (name == "application_name" || name == "options"):
		case name == "application_name" || name == "options":
			settings[name] = value
		case name == "timezone", name == "gssencmode" && value != "require", slices.Contains(libpqOnly, name):
		case slices.Contains(libpqLacking, name):
			return nil, pgerror.Unsupported("the connection option %q", name).WithHint("Leave it out.")
		default:
			return nil, errInvalidConnection(fmt.Sprintf("invalid connection option %q", name))
		}
	}
	maps.Copy(settings, fixedSettings)
	parsed.RuntimeParams = settings
	if parsed.ConnectTimeout == 0 {
		parsed.ConnectTimeout = connectTimeout
	}
	// Several hosts are a primary and its standbys, whose copies of the slot cannot be used before a promotion.
	if parsed.ValidateConnect == nil && slices.ContainsFunc(parsed.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.Host != parsed.Host || f.Port != parsed.Port }) {
		parsed.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	dial := parsed.DialFunc
	parsed.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return newSocket(conn), nil
	}
	return parsed, nil
}
