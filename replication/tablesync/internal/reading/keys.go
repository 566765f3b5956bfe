package reading

import (
	"context"

	"serac/internal/row"
	"serac/replication/source"
)

// mostKeys are named in one request.
const mostKeys = 2000

// ReadKeys reads the rows with some keys, in as many chunks as that takes. It may emit a row more than once.
func (a *Access) ReadKeys(ctx context.Context, keys []row.Row, emit func(source.Change) error) error {
	size := a.NewSize()
	for len(keys) > 0 {
		some := keys[:min(int64(len(keys)), size.Rows(), mostKeys)]
		request := func(ctx context.Context, emit func(source.Change) error) error {
			return a.Reader.ReadKeys(ctx, some, emit)
		}
		err := a.InTurn(ctx, int64(len(keys)), func() error {
			return a.ReadChunk(ctx, size, int64(len(some)), request, emit)
		})
		switch {
		case IsInterrupted(err):
		case err != nil:
			return err
		default:
			keys = keys[len(some):]
		}
	}
	return nil
}
