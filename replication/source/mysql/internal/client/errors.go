package client

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/pgerror"
	"serac/replication/source"
)

// ErrProtocol means that an answer does not have the form that its question calls for.
var ErrProtocol = errors.New("the publisher sent something that Serac cannot read")

const mariaDBConnectionKilled = 1927

var transientCodes = []uint16{
	mysql.ER_CON_COUNT_ERROR,
	mysql.ER_TOO_MANY_USER_CONNECTIONS,
	mysql.ER_USER_LIMIT_REACHED,
	mysql.ER_SERVER_SHUTDOWN,
	mysql.ER_QUERY_INTERRUPTED,
	mysql.ER_LOCK_WAIT_TIMEOUT,
	mysql.ER_LOCK_DEADLOCK,
	mariaDBConnectionKilled,
}

var deniedCodes = []uint16{
	mysql.ER_DBACCESS_DENIED_ERROR,
	mysql.ER_ACCESS_DENIED_ERROR,
	mysql.ER_TABLEACCESS_DENIED_ERROR,
	mysql.ER_COLUMNACCESS_DENIED_ERROR,
	mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR,
}

// isTransient reports whether an error of the server's goes away by itself.
func isTransient(err *mysql.MyError) bool {
	const connectionClass = "08"
	if strings.HasPrefix(err.State, connectionClass) && err.Code != mysql.ER_NOT_SUPPORTED_AUTH_MODE {
		return true
	}
	return slices.Contains(transientCodes, err.Code)
}

// codedError keeps the server's error number, for HasCode, beside the error that Serac reports.
type codedError struct {
	error
	code uint16
}

func (c codedError) Unwrap() error { return c.error }

// serverError turns an error of go-mysql into a plain one, which is retried, or into a source.Refusal.
func serverError(err error) error {
	if err == nil {
		return nil
	}
	answer, ok := errors.AsType[*mysql.MyError](err)
	if !ok {
		return errors.New("publisher: " + err.Error())
	}
	if isTransient(answer) {
		return codedError{error: errors.New("publisher: " + answer.Message), code: answer.Code}
	}
	report := pgerror.New(pgerror.ProtocolViolation, "the publisher reports: %s", answer.Message)
	if slices.Contains(deniedCodes, answer.Code) {
		report.Code = pgerror.InsufficientPrivilege
		report.Hint = "The account needs SELECT, REPLICATION SLAVE and REPLICATION CLIENT."
	}
	return codedError{error: &source.Refusal{Report: report}, code: answer.Code}
}

// IsDenied reports whether the server has refused a statement for lack of a privilege.
func IsDenied(err error) bool { return HasCode(err, deniedCodes...) }

// HasCode reports whether the server has answered with one of these error numbers.
func HasCode(err error, codes ...uint16) bool {
	coded, ok := errors.AsType[codedError](err)
	return ok && slices.Contains(codes, coded.code)
}
