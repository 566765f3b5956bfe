package compare

import (
	"errors"
	"sync"

	"serac/internal/row"
	"serac/replication/source"
)

// mostChangedKeys bounds the memory of one stretch, to about 200 MB.
const mostChangedKeys = 4_000_000

var (
	// ErrOvertaken means that the stream has changed all rows, or their key. The stretch can be compared again.
	ErrOvertaken = errors.New("the table was truncated or got another key while it was compared")
	// ErrTooBusy means that the stream has changed too many rows to remember.
	ErrTooBusy = errors.New("more than 4 million of its rows changed while one stretch of it was compared")
)

// Changed is the keys that the stream has changed since the replica's rows were fixed for a stretch. The source may
// have been read before or after those changes, so a difference in them proves nothing. It is safe for concurrent use.
type Changed struct {
	columns *Columns

	mu sync.Mutex
	// inherits is set for a key whose row still has values from before the stretch.
	inherits map[Key]bool
	err      error
	cells    []row.Cell
	key      row.Row
}

// NewChanged returns an empty set.
func NewChanged(columns *Columns) *Changed {
	return &Changed{columns: columns, inherits: map[Key]bool{}}
}

// Note takes a change that has the replica's columns.
func (c *Changed) Note(change source.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.err != nil:
	case change.Operation > source.Delete:
		c.err = ErrOvertaken
	case len(c.inherits) >= mostChangedKeys:
		c.err = ErrTooBusy
		c.inherits = nil
	default:
		c.noteRow(change)
	}
}

func (c *Changed) noteRow(change source.Change) {
	var written Key
	if change.Operation != source.Delete {
		c.cells = change.New.Cells(c.cells[:0])
		c.key = c.columns.AppendKey(c.key[:0], c.cells)
		written = KeyOf(c.key)
		inherited, known := c.inherits[written]
		c.inherits[written] = c.columns.Inherits(c.cells) && (inherited || !known)
	}
	if len(change.OldKey) > 0 && KeyOf(change.OldKey) != written {
		c.inherits[KeyOf(change.OldKey)] = false
	}
}

// Err returns why Has can no longer be trusted, or nil.
func (c *Changed) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Has reports whether the stream has changed a key, and whether its row still has some older value.
func (c *Changed) Has(key Key) (changed, inherits bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	inherits, changed = c.inherits[key]
	return changed, inherits
}
