package apply

import (
	"context"

	"serac/replication/internal/requests"
	"serac/replication/source"
	"serac/replication/tablesync"
)

// advanceVerifier lets the comparisons go on, and answers a serac.verify that is done.
func (s *Session) advanceVerifier(ctx context.Context) (err error) {
	s.verifierNeeds = tablesync.Needs{}
	if !s.isPastBarrier() {
		return nil
	}
	v := s.Jobs.Verifier
	for {
		s.verifierNeeds, err = v.Advance(ctx, s.Requests.Waiting(requests.Verify), s.batch.committed)
		if err != nil || !s.verifierNeeds.Answer {
			return err
		}
		if err := s.answerVerify(ctx); err != nil {
			return err
		}
	}
}

func (s *Session) answerVerify(ctx context.Context) error {
	// A table that has changed meanwhile may have a wrong verdict. The next session compares that one again.
	if err := s.batch.tables.Recheck(ctx, s.Link, source.Present); err != nil {
		return err
	}
	v := s.Jobs.Verifier
	answer := v.Answer()
	// Queries on a table that differs get a warning, so the verdicts are committed before the answer.
	s.commitWithin(0)
	if err := s.advance(ctx); err != nil {
		return err
	}
	s.Requests.Answer(v.Request(), answer)
	v.Clear()
	return nil
}
