package reading

import (
	"context"
	"slices"
	"sync"

	"serac/replication/source"
)

// Queue hands out some ranges chunk by chunk, to any number of goroutines.
type Queue struct {
	access *Access
	// Size is that of its chunks.
	Size *Size

	mu      sync.Mutex
	pending []Task
	// taken are the chunks that are neither done nor put back.
	taken []*Task
}

// Task is a chunk that has been handed out.
type Task struct {
	source.Chunk
	// Asked is the number of rows that it was cut for.
	Asked int64
	// Origin is the index of the range that it is from, among those that the queue began with.
	Origin int
}

// NewQueue returns one that has the ranges, in their order.
func (a *Access) NewQueue(ranges []source.Range) *Queue {
	q := &Queue{access: a, Size: a.NewSize()}
	for i, r := range ranges {
		q.pending = append(q.pending, Task{Chunk: source.Chunk{Range: r}, Origin: i})
	}
	return q
}

// IsEmpty reports whether all has been handed out.
func (q *Queue) IsEmpty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.pending) == 0
}

// Next returns nil if the queue is empty. The caller must have a turn.
func (q *Queue) Next(ctx context.Context) (*Task, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pending) == 0 {
		return nil, nil
	}
	first := &q.pending[0]
	next := &Task{Asked: q.Size.Rows(), Origin: first.Origin}
	var rest source.Range
	err := q.access.Watch(ctx, func(ctx context.Context) (err error) {
		next.Chunk, rest, err = q.access.Reader.Cut(ctx, first.Range, next.Asked)
		return err
	})
	if err != nil {
		return nil, err
	}
	first.Range = rest
	if rest == "" {
		q.pending = q.pending[1:]
	}
	q.taken = append(q.taken, next)
	return next, nil
}

// Read reads a chunk with a request of the caller's. See Access.ReadChunk.
func (q *Queue) Read(ctx context.Context, task *Task, request Rows, emit func(source.Change) error) error {
	// The end of a range may be much smaller than what was asked for, and says little about the next chunk.
	size := q.Size
	if task.Rows > 0 && task.Rows < task.Asked/2 {
		size = &Size{}
	}
	err := q.access.ReadChunk(ctx, size, task.Asked, request, emit)
	if IsInterrupted(err) {
		q.Size.rows.Store(max(1, min(q.Size.Rows(), task.Asked/mostGrowth)))
	}
	return err
}

// PutBack has some chunks handed out again, before all else.
func (q *Queue) PutBack(tasks ...*Task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.forget(tasks)
	for _, task := range slices.Backward(tasks) {
		q.pending = slices.Insert(q.pending, 0, *task)
	}
}

// Done ends some chunks.
func (q *Queue) Done(tasks ...*Task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.forget(tasks)
}

func (q *Queue) forget(tasks []*Task) {
	q.taken = slices.DeleteFunc(q.taken, func(task *Task) bool { return slices.Contains(tasks, task) })
}

// LeftAfter returns all that is not done once some chunks are.
func (q *Queue) LeftAfter(done []*Task) (ranges []source.Range) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, task := range q.taken {
		if !slices.Contains(done, task) {
			ranges = append(ranges, task.Range)
		}
	}
	for _, task := range q.pending {
		ranges = append(ranges, task.Range)
	}
	return ranges
}
