package receiver

import (
	"errors"
	"fmt"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/staging"
)

// NewSpool implements source.Sink.
func (r *Receiver) NewSpool() source.Spool { return &spool{Log: r.store.NewLog(), receiver: r} }

// spool counts its bytes among those that are staged.
type spool struct {
	*staging.Log
	bytes    int64
	receiver *Receiver
}

func (s *spool) Write(content []byte) (int, error) {
	if err := s.receiver.awaitRoom(); err != nil {
		return 0, err
	}
	s.bytes += int64(len(content))
	s.receiver.spooled.Add(int64(len(content)))
	return s.Log.Write(content)
}

func (s *spool) Close() error {
	s.receiver.spooled.Add(-s.bytes)
	return s.Log.Close()
}

// WillFreeRoom is for staging to call when it is full. It has the session apply what it can, and reports whether
// waiting is of any use.
func (r *Receiver) WillFreeRoom() bool {
	whole, _ := r.Received()
	canApply := whole.Offset > r.applied.Load()
	if canApply {
		r.wake()
	}
	return canApply
}

func (r *Receiver) awaitRoom() error {
	err := r.store.AwaitRoom(r.ctx)
	if !errors.Is(err, staging.ErrLimit) {
		return err
	}
	half := r.store.LimitBytes() / 2
	switch spooled := r.spooled.Load(); {
	case spooled > half:
		// A running transaction may yet roll back, and would then not be sent at all.
		return fmt.Errorf("%w: %v", source.ErrNeedsCommitted, err) //nolint:errorlint // the limit is not yet a fault
	case r.written.Load()-r.applied.Load()+spooled > half:
		// To try again would have the source decode all of it again, in vain.
		return pgerror.New(pgerror.ConfigurationLimitExceeded, "a transaction does not fit into staging").
			WithDetail("%v.", err).
			WithHint("Restart Serac with a higher --staging-limit. Or run serac.resync, which passes over it.")
	default:
		return err
	}
}
