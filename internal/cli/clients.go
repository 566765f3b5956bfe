package cli

import (
	"crypto/tls"
	"errors"
	"math"
	"time"

	"serac/server"
)

// clientFlags are the limits on Postgres clients.
type clientFlags struct {
	TLSOptional                     bool          `name:"tls-optional" help:"Also admit clients that do not use TLS, although there is a certificate."`
	SuperuserReservedConnections    uint16        `default:"3" help:"How many of --max-connections only superusers can have."`
	IdleInTransactionSessionTimeout time.Duration `placeholder:"DURATION" help:"End a session that is idle in a transaction for so long, unless it sets another time. By default, never."`
}

func (f *clientFlags) Validate() error {
	timeout := f.IdleInTransactionSessionTimeout
	if timeout != 0 && (timeout < time.Millisecond || timeout.Milliseconds() > math.MaxInt32) {
		return errors.New("--idle-in-transaction-session-timeout must be from 1ms to 596h, or 0 for none")
	}
	return nil
}

func (f *clientFlags) limits(sessions int, loginTimeout time.Duration, tlsConfig *tls.Config) server.Limits {
	return server.Limits{
		Sessions: sessions,
		// Other roles keep at least one session, however few there are.
		ReservedSessions:         min(int(f.SuperuserReservedConnections), sessions-1),
		LoginTimeout:             loginTimeout,
		IdleInTransactionTimeout: f.IdleInTransactionSessionTimeout,
		TLS:                      tlsConfig,
		TLSOptional:              f.TLSOptional,
	}
}
