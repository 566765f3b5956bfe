package client

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// address is what a connection string says.
type address struct {
	host, user, password string
	// tls is nil for none. If it is only preferred, a server that has none will do.
	tls       *tls.Config
	preferred bool
}

var (
	// scheme also matches those that name a driver, as Rails and SQLAlchemy have them.
	scheme = regexp.MustCompile(`(?i)^\s*(mysql2?|mariadb)(\+\w+)?://`)
	// foreign matches the forms of JDBC, of PHP's PDO and of Go's driver, which are refused with a fitting error.
	foreign = regexp.MustCompile(`(?is)^\s*((jdbc:)?(mysql|mariadb):|([^\s=:]*(:|:/?[^/].*)?@)?(tcp[46]?|unix)\(.*\)/)`)
)

// Recognizes reports whether a connection string is meant for MySQL or MariaDB, be it valid or not.
func Recognizes(connection string) bool {
	return scheme.MatchString(connection) || foreign.MatchString(connection)
}

// errInvalidConnection must not quote the string, any part of which may be a password.
func errInvalidConnection(cause string) error {
	return pgerror.New(pgerror.SyntaxError, "invalid connection string syntax: %s", cause).
		WithHint("Write it as 'mysql://user:password@host:3306', with special characters percent-encoded. " +
			"Its options are sslmode, sslrootcert, sslcert and sslkey.")
}

// The options and modes go by Postgres's names, and by those of MySQL's own client.
var (
	optionNames = map[string]string{
		"sslmode": "sslmode", "ssl-mode": "sslmode", "sslrootcert": "sslrootcert", "ssl-ca": "sslrootcert",
		"sslcert": "sslcert", "ssl-cert": "sslcert", "sslkey": "sslkey", "ssl-key": "sslkey",
	}
	modeNames = map[string]string{
		"": "prefer", "disabled": "disable", "preferred": "prefer", "required": "require",
		"verify_ca": "verify-ca", "verify_identity": "verify-full",
	}
)

func parseAddress(config source.Config) (a address, err error) {
	if !scheme.MatchString(config.Connection) {
		return a, errInvalidConnection("it has the form of a driver for Java, PHP or Go")
	}
	parsed, err := url.Parse(strings.TrimSpace(config.Connection))
	if err != nil || parsed.Fragment != "" || strings.Contains(parsed.Path+parsed.RawQuery, "@") {
		return a, errInvalidConnection("it is no valid URL")
	}
	// URL.Query would pass over an option that it cannot read, which may be the one that asks for TLS.
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return a, errInvalidConnection("its options are not name=value, with & between them")
	}
	a.host = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "3306"))
	a.user = parsed.User.Username()
	a.password, _ = parsed.User.Password()
	if a.user == "" || parsed.Hostname() == "" {
		return a, errInvalidConnection("it needs a user and a host")
	}
	options, err := parseOptions(query, config.Restricted)
	if err != nil {
		return a, err
	}
	if config.Restricted && a.password == "" {
		return a, source.ErrPasswordRequired("The connection string has none.")
	}
	mode := strings.ToLower(options["sslmode"])
	mode = cmp.Or(modeNames[mode], mode)
	if mode == "disable" {
		return a, nil
	}
	// Whoever names a root certificate means it to be used.
	if options["sslrootcert"] != "" && (mode == "prefer" || mode == "require") {
		mode = "verify-ca"
	}
	a.preferred = mode == "prefer"
	a.tls, err = tlsConfig(parsed.Hostname(), mode, options)
	return a, err
}

// parseOptions returns the options under Postgres's names.
func parseOptions(query url.Values, restricted bool) (map[string]string, error) {
	options := map[string]string{}
	for name, values := range query {
		known := optionNames[strings.ToLower(name)]
		_, repeated := options[known]
		switch {
		case known == "":
			return nil, errInvalidConnection("it has an option that is not known")
		case repeated || len(values) > 1:
			return nil, errInvalidConnection("it has " + known + " twice")
		case known != "sslmode" && restricted:
			return nil, pgerror.New(pgerror.InsufficientPrivilege, "permission denied for connection option %q", name).
				WithHint("Only a subscription that a superuser owns, or has given password_required = false, " +
					"may use it, since it can lend the server's files or identity.")
		}
		options[known] = values[0]
	}
	return options, nil
}

func tlsConfig(host, mode string, options map[string]string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, InsecureSkipVerify: mode != "verify-full"}
	if path := options["sslrootcert"]; path != "" {
		config.RootCAs = x509.NewCertPool()
		content, err := os.ReadFile(path)
		if err != nil || !config.RootCAs.AppendCertsFromPEM(content) {
			return nil, errInvalidConnection("sslrootcert is no file of certificates that Serac can read")
		}
	}
	if options["sslcert"]+options["sslkey"] != "" {
		own, err := tls.LoadX509KeyPair(options["sslcert"], options["sslkey"])
		if err != nil {
			return nil, errInvalidConnection("sslcert and sslkey are no certificate and key that Serac can read")
		}
		config.Certificates = []tls.Certificate{own}
	}
	switch mode {
	case "prefer", "require", "verify-full":
	case "verify-ca":
		config.VerifyConnection = func(state tls.ConnectionState) error {
			chain := x509.NewCertPool()
			for _, certificate := range state.PeerCertificates[1:] {
				chain.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: config.RootCAs, Intermediates: chain})
			return err
		}
	default:
		return nil, errInvalidConnection("sslmode must be disable, prefer, require, verify-ca or verify-full")
	}
	return config, nil
}
