package apply

import (
	"errors"

	"serac/iceberg"
	"serac/replication/destination"
	"serac/replication/source"
)

// Restart is why a session has ended though nothing has failed. The next one starts at once, with another plan.
type Restart string

// The reasons.
const (
	// SourceChanged stands for source.ErrChanged, and TargetChanged for iceberg.ErrConflict.
	SourceChanged Restart = "a table has changed on the source"
	TargetChanged Restart = "another program has committed to a replica"
	// TableLeft follows the last batch of a table.
	TableLeft Restart = "a table has left the stream"
	// TableSetAside follows a fault that has stopped one table, or marked it for a copy.
	TableSetAside Restart = "a table has been set aside"
	// CopyPostponed and RetryDue end the job of a table whose copy has failed, and start it again.
	CopyPostponed Restart = "a table's copy has failed"
	RetryDue      Restart = "it is time to try a table again"
	// FileInDoubt looks a second time for a file that a table seems to have lost.
	FileInDoubt Restart = "a file of a table could not be used"
	// ProtocolChanged gives up binary values or streamed transactions, which the source could not send.
	ProtocolChanged Restart = "the source has to send changes in another way"
)

func (r Restart) Error() string { return string(r) }

// RestartOf finds the reason in the error that a session has ended with.
func RestartOf(err error) (_ Restart, isRestart bool) {
	switch {
	case errors.Is(err, source.ErrChanged):
		return SourceChanged, true
	case errors.Is(err, iceberg.ErrConflict), errors.Is(err, destination.ErrLoadLost):
		return TargetChanged, true
	default:
		return errors.AsType[Restart](err)
	}
}

// IsPaced reports whether restarts for this reason have pauses of their own, and so cannot run away.
func (r Restart) IsPaced() bool { return r == CopyPostponed || r == RetryDue }
