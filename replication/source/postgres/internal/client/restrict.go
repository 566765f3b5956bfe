package client

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"serac/internal/pgerror"
)

// Under source.Config.Restricted, a login must not use anything of the server that Serac runs on: no PG* variable, no
// ~/.pgpass and no client certificate. pgconn falls back on those for each option that a connection string lacks.

// allowedOptions are those that a restricted string may have. Each comes with the value that is added if it is absent.
var allowedOptions = map[string]string{
	"host": "", "port": "", "dbname": "", "user": "", "password": "", "options": "", "application_name": "",
	"connect_timeout": "0", "target_session_attrs": "any",
	"sslmode": "prefer", "sslsni": "1", "sslnegotiation": "postgres", "channel_binding": "prefer",
	"min_protocol_version": "3.0", "max_protocol_version": "3.0",
}

// imposedOptions are added to every restricted string. The last makes sure that the server asks for the password.
var imposedOptions = map[string]string{
	"passfile": "", "sslcert": "", "sslkey": "", "sslrootcert": "", "sslcertmode": "disable",
	"require_auth": "password,md5,scram-sha-256",
}

// forbiddenOption names an option of the string that is not allowed, or returns "".
// pgconn checks that before it reads a file.
func forbiddenOption(connection string, allowed []string) (complaint string) {
	_, err := pgconn.ParseConfigWithOptions(connection, pgconn.ParseConfigOptions{ConnStringAllowedKeys: allowed})
	if err != nil && strings.HasSuffix(err.Error(), " is not in ConnStringAllowedKeys") {
		return strings.TrimSuffix(causeOf(err), " is not in ConnStringAllowedKeys")
	}
	return ""
}

var urlWithQuery = regexp.MustCompile(`^\w+://(?:[^/@]*@[^?]*\?|[^/@]*/[^?]*\?|[^/@]*\?[^@]*$)`)

// restrict returns a string that has every option, so that none comes from Serac's variables or home folder.
func restrict(connection string) (string, error) {
	allowed := slices.Concat(slices.Collect(maps.Keys(allowedOptions)), ignoredOptions, unsupportedOptions)
	if complaint := forbiddenOption(connection, allowed); complaint != "" {
		return "", pgerror.New(pgerror.InsufficientPrivilege, "permission denied for %s", complaint).
			WithHint("Only a subscription that a superuser owns, or has given password_required = false, " +
				"may use it, since it can lend the server's files or identity.")
	}
	added := maps.Clone(imposedOptions)
	for key, neutral := range allowedOptions {
		// pgconn does not say which options a string has, but it does complain of one that is not allowed.
		allButKey := slices.DeleteFunc(slices.Clone(allowed), func(other string) bool { return other == key })
		if forbiddenOption(connection, allButKey) == "" {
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
			// Appended, the option could become the value of a last key that has none.
			connection = fmt.Sprintf("%s='%s' %s", key, value, connection)
		case urlWithQuery.MatchString(connection):
			connection += "&" + key + "=" + value
		default:
			connection += "?" + key + "=" + value
		}
	}
	return connection, nil
}
