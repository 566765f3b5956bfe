package relations

import (
	"maps"
	"slices"
	"sync"
	"time"

	"serac/iceberg"
)

// readers are the open transactions that have taken a snapshot. What one of them may still read must not be deleted.
type readers struct {
	mu   sync.Mutex
	open map[*Editor]*reader
	// dropped are Iceberg tables that are no longer in the catalog, and whose files are still there.
	dropped []droppedTables
}

type reader struct {
	since       time.Time
	definitions *definitions
	// newHeaps are the ids of the heaps that the transaction has made.
	newHeaps []string
}

type droppedTables struct {
	tables []*iceberg.Table
	// readers were open at the drop, and still are.
	readers map[*Editor]*reader
}

// enter records the definitions of a transaction's latest snapshot.
func (r *readers) enter(e *Editor, read *definitions) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open[e] == nil {
		r.open[e] = &reader{since: time.Now()}
	}
	r.open[e].definitions = read
}

func (r *readers) addHeap(e *Editor, id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[e].newHeaps = append(r.open[e].newHeaps, id)
}

// leave forgets a transaction, given the tables that it has dropped. It returns those that nobody can read any more.
func (r *readers) leave(e *Editor, dropped []*iceberg.Table) (unread []*iceberg.Table) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, e)
	if len(dropped) > 0 {
		r.dropped = append(r.dropped, droppedTables{dropped, maps.Clone(r.open)})
	}
	r.dropped = slices.DeleteFunc(r.dropped, func(d droppedTables) bool {
		delete(d.readers, e)
		if len(d.readers) == 0 {
			unread = append(unread, d.tables...)
		}
		return len(d.readers) == 0
	})
	return unread
}

// others lists all readers but one, which may be nil.
func (r *readers) others(except *Editor) (others []reader) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for e, one := range r.open {
		if e != except {
			others = append(others, *one)
		}
	}
	return others
}

// oldest returns when the first of the other readers took its first snapshot, or else the present.
func (r *readers) oldest(except *Editor) time.Time {
	oldest := time.Now()
	for _, other := range r.others(except) {
		if other.since.Before(oldest) {
			oldest = other.since
		}
	}
	return oldest
}
