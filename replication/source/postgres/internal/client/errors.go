package client

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// ErrProtocol reports a message that is cut short or out of place.
var ErrProtocol = errors.New("the publisher sent a message that does not follow the replication protocol")

// ErrNotUnderstood returns the refusal of something unknown, such as a later release of Postgres may send. To pass over
// it could lose changes.
func ErrNotUnderstood(format string, args ...any) error {
	const prefix = "Serac does not understand what the publisher has sent: "
	report := pgerror.New(pgerror.ProtocolViolation, prefix+format, args...).
		WithHint("Upgrade Serac. Nothing is lost while the slot is kept.")
	return &source.Refusal{Report: report}
}

// transientCodes are the SQLSTATEs, and classes of them, of errors that go away by themselves.
var transientCodes = []string{
	pgerror.ObjectInUse, pgerror.LockNotAvailable, pgerror.TooManyConnections,
	"08", // connection exception
	"40", // transaction rollback
	"57", // operator intervention
}

func isTransient(err *pgconn.PgError) bool {
	return slices.ContainsFunc(transientCodes, func(code string) bool { return strings.HasPrefix(err.Code, code) })
}

// Classify turns an error of pgconn's into one that tells replication what to do: a plain error if it is transient, a
// source.Refusal if it needs an operator, and a bare pgerror.Error if the subscription has to stop.
func Classify(err error) error {
	reported, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || isTransient(reported) {
		return fmt.Errorf("publisher: %w", err)
	}
	report := &pgerror.Error{
		Code:    reported.Code,
		Message: "the publisher reports: " + reported.Message,
		Detail:  reported.Detail,
		Hint:    reported.Hint,
	}
	// To retry an error in the data would read the whole table again, in vain.
	if IsDataException(report) {
		return report.WithHint("If a row filter fails, correct the filter before you touch the row, "+
			"whose change would fail the stream too. Otherwise mend the value on the publisher. %s", source.CopyAgain)
	}
	return &source.Refusal{Report: report}
}

// IsDataException reports whether an error is of the class 22, which a value causes.
func IsDataException(report *pgerror.Error) bool {
	return strings.HasPrefix(report.Code, pgerror.DataException[:2])
}

// connectError is Classify for a failed login.
func connectError(err error, restricted bool) error {
	if restricted && strings.Contains(err.Error(), "authentication method requirement") {
		return &source.Refusal{Report: source.ErrPasswordRequired("The publisher did not ask for one.")}
	}
	// Before the login, the server's messages are in whatever encoding its locale has.
	if reported, ok := errors.AsType[*pgconn.PgError](err); ok && !isTransient(reported) {
		message := strings.ToValidUTF8(reported.Message, "?")
		report := pgerror.New(pgerror.ConnectionFailure, "could not connect to the publisher: %s", message).
			WithHint("Check the connection string. Its role needs LOGIN and REPLICATION, and a line in pg_hba.conf.")
		return &source.Refusal{Report: report}
	}
	// The cause is not wrapped, or a missing socket file would be taken for a missing file of the warehouse.
	return errors.New("could not connect to the publisher: " + strings.ToValidUTF8(err.Error(), "?"))
}

// HasCode reports whether an error, classified or not, has one of some SQLSTATEs.
func HasCode(err error, codes ...string) bool {
	if reported, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.Contains(codes, reported.Code)
	}
	report, ok := errors.AsType[*pgerror.Error](err)
	return ok && slices.Contains(codes, report.Code)
}

// DecodeError converts the texts of an error that the server has sent to UTF-8, in place.
func (s Server) DecodeError(err error) error {
	if reported, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, text := range []*string{&reported.Message, &reported.Detail, &reported.Hint} {
			*text = s.Encoding.Decode(*text)
		}
	}
	return err
}
