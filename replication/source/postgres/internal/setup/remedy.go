package setup

import (
	"fmt"

	"serac/replication/source"
)

// remedy is the same way out in two forms: for a Finding's Fix, and for an error's hint.
type remedy struct{ fix, hint string }

// advise returns a remedy that is advice to read, as opposed to a statement that is safe to paste.
func advise(format string, args ...any) remedy {
	return remedy{fix: source.Advice(format, args...), hint: fmt.Sprintf(format, args...)}
}

// runOnPublisher returns a remedy that is a statement to run on the publisher. The statement must be safe to paste.
func runOnPublisher(statement string) remedy {
	return remedy{fix: statement + ";", hint: "Run " + statement + " there."}
}

// withLockTimeout wraps statements in a transaction that soon gives up waiting for a lock, so that the application's
// queries do not queue up behind it.
func withLockTimeout(statements string) string {
	return "BEGIN; SET LOCAL lock_timeout = '2s'; " + statements + "; COMMIT;"
}
