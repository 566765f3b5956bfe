package tablesync

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/tablesync/internal/reading"
)

const (
	// A connection reads chunks for stintTime, and then saves them and lets another table have its turn. That much
	// reading is what a fault costs.
	stintTime = 3 * time.Second
	// A table is read on one connection, and so into one file, until it has shown parallelBytes or lasted parallelTime.
	parallelBytes = 16 << 20
	parallelTime  = time.Second
)

// chunkCopy reads the chunks of one table.
type chunkCopy struct {
	*syncJob
	into  *loads
	queue *reading.Queue
	// expectedRows is the source's guess, and readRows counts the rows so far.
	expectedRows int64
	readRows     atomic.Int64

	group task.Group
	// goParallel starts the other connections.
	goParallel func()
	// saving keeps the pieces in the order of the ranges that they leave.
	saving sync.Mutex
}

// readChunks goes on from the chunks that have been saved, if there are any.
func (j *syncJob) readChunks(ctx context.Context, into *loads) error {
	c := &chunkCopy{syncJob: j, into: into}
	ranges, err := c.begin(ctx)
	if err != nil {
		return err
	}
	c.queue = j.source.NewQueue(ranges)
	j.progress.Begin(c.expectedRows, c.readRows.Load())

	var running context.Context
	c.group, running = task.WithContext(ctx)
	c.goParallel = sync.OnceFunc(func() {
		for range j.source.Connections() - 1 {
			c.group.Go(func() error { return c.work(ctx, running) })
		}
	})
	c.group.Go(func() error { return c.work(ctx, running) })
	if err := c.group.Wait(); err != nil {
		return err
	}
	j.progress.Finish()
	return j.locally(ctx, func() error { return into.finish(ctx) })
}

// begin returns the ranges that are left to read.
func (c *chunkCopy) begin(ctx context.Context) ([]source.Range, error) {
	if len(c.saved) > 0 {
		last := c.saved[len(c.saved)-1]
		c.expectedRows = last.ExpectedRows
		return last.Left, c.restore(ctx)
	}
	if err := c.source.AwaitVisible(ctx); err != nil {
		return nil, err
	}
	extent, err := c.source.Plan(ctx, source.ToCopy, nil)
	if err == nil && extent.NeedsSnapshot {
		return nil, errNeedsSnapshot
	}
	c.expectedRows = extent.Rows
	return extent.Ranges, err
}

// rowsLeft is a guess. A table that has outgrown the source's estimate may well have as many rows again.
func (c *chunkCopy) rowsLeft() int64 {
	read := c.readRows.Load()
	if read > c.expectedRows {
		return read
	}
	return c.expectedRows - read
}

// stint is the chunks that one connection has read into one writer.
type stint struct {
	// rank is the rows that were left at its start. Only tables with fewer pass it, so that few writers are open.
	rank   int64
	writer *loadWriter
	chunks []*reading.Task
}

// work reads stint after stint, and saves each while it reads the next. The writers get ctx, and all else running.
func (c *chunkCopy) work(ctx, running context.Context) error {
	oneSave := make(chan struct{}, 1)
	for !c.queue.IsEmpty() {
		s := stint{rank: c.rowsLeft()}
		err := c.source.InTurn(running, s.rank, func() error { return c.read(ctx, running, &s) })
		switch {
		case reading.IsInterrupted(err):
			s.writer.discard(ctx)
			c.queue.PutBack(s.chunks...)
		case err != nil:
			return err
		case s.writer == nil:
		case c.queue.IsEmpty():
			// The table is about to be committed. Unsaved, the last rows of each partition can share a file.
			return s.writer.close()
		default:
			oneSave <- struct{}{}
			c.group.Go(func() error {
				defer func() { <-oneSave }()
				return c.save(ctx, s)
			})
		}
	}
	return nil
}

func (c *chunkCopy) read(ctx, running context.Context, s *stint) error {
	for began := time.Now(); time.Since(began) < stintTime; {
		next, err := c.queue.Next(running)
		if next == nil {
			return err
		}
		if s.writer == nil {
			s.writer = c.into.newWriter(c.progress)
		}
		s.chunks = append(s.chunks, next)
		request := func(ctx context.Context, emit func(source.Change) error) error {
			return c.source.Reader.Read(ctx, next.Chunk, emit)
		}
		before := s.writer.count
		err = c.queue.Read(running, next, request, func(change source.Change) error {
			if change.Operation == source.Adjusted {
				c.textKeys.note(change.New)
			}
			return s.writer.write(ctx, change)
		})
		if err != nil {
			return err
		}
		c.readRows.Add(s.writer.count - before)
		if s.writer.bytes >= parallelBytes || time.Since(began) >= parallelTime {
			c.goParallel()
		}
		if err := c.source.LetSmallTablesPass(running, s.rank); err != nil {
			return err
		}
	}
	return nil
}
