package reading

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"serac/replication/source"
)

func sleep(ctx context.Context, span time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(span):
		return nil
	}
}

// noReader is for tests that bring their own requests.
type noReader struct{ source.Readable }

func (noReader) NewReader(int, source.Waiting) source.Reader { return nil }

func TestOnlyASilentSourceStallsACopy(t *testing.T) {
	const short, long = firstPatience / 2, 2 * firstPatience
	for name, c := range map[string]struct {
		// Each of ten rounds takes the source some time, and ends in a row or in a word on what it waits for.
		source, serac time.Duration
		explained     bool
		failures      int
		stalls        bool
	}{
		"slow rows":                 {source: short},
		"silence":                   {source: long, stalls: true},
		"a slow warehouse":          {serac: long},
		"a wait that is explained":  {source: short, explained: true},
		"a wait that falls silent":  {source: long, explained: true, stalls: true},
		"silence after two retries": {source: long, failures: 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				access := Open(noReader{}, 0, NewLimits(1, 0), c.failures, func(string) {})
				part := func(ctx context.Context, emit func(source.Change) error) error {
					for range 10 {
						if err := sleep(ctx, c.source); err != nil {
							return err
						}
						if c.explained {
							access.Waiting(0, "a lock")
						} else if err := emit(source.Change{}); err != nil {
							return err
						}
					}
					return nil
				}
				err := access.ReadPart(t.Context(), part, func(source.Change) error {
					return sleep(t.Context(), c.serac)
				})
				if c.stalls {
					require.ErrorIs(t, err, ErrStalled)
				} else {
					require.NoError(t, err)
				}
			})
		})
	}
}
