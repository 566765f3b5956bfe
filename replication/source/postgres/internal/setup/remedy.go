package setup

import (
	"fmt"

	"serac/replication/source"
)

// remedy is the same way out in two forms: for a Finding's Fix, and for an error's hint.
type remedy struct{ fix, hint string }

// advise is for what must not be run unread.
func advise(format string, args ...any) remedy {
	return remedy{fix: source.Advice(format, args...), hint: fmt.Sprintf(format, args...)}
}

// runOnPublisher is for a statement that is safe to paste.
func runOnPublisher(statement string) remedy {
	return remedy{fix: statement + ";", hint: "Run " + statement + " there."}
}

// withLockTimeout gives up rather than have the application's queries queue up behind its wait for a lock.
func withLockTimeout(statements string) string {
	return "BEGIN; SET LOCAL lock_timeout = '2s'; " + statements + "; COMMIT;"
}
