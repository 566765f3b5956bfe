package follow

import (
	"fmt"
	"sync"
	"sync/atomic"

	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/wal"
)

// Observations are what the stream and the copy have shown of a table since the last recheck. An enum label or a
// partition that came and went between two fingerprints shows only here. Any goroutine may add to them.
type Observations struct {
	mu sync.Mutex
	// unchecked only grows at its end, so a copy of it stays valid.
	unchecked observed
	// truncated is set once the stream has shown the expected TRUNCATE.
	truncated atomic.Bool
}

type observed struct {
	labels []labelUse
	leaves []uint32
}

// labelUse is the first use of an enum's label. The xid is 0 for a copy.
type labelUse struct {
	enum, xid uint32
	label     string
}

// LabelObserver returns a function that notes each label of one column once. It is for one goroutine, which keeps the
// id of its current transaction in xid.
func (o *Observations) LabelObserver(enum uint32, xid *uint32) func(label []byte) {
	noted := map[string]bool{}
	return func(label []byte) {
		if noted[string(label)] {
			return
		}
		noted[string(label)] = true
		o.mu.Lock()
		defer o.mu.Unlock()
		o.unchecked.labels = append(o.unchecked.labels, labelUse{enum, *xid, string(label)})
	}
}

// NoteLeaf notes a partition that has had a change.
func (o *Observations) NoteLeaf(oid uint32) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unchecked.leaves = append(o.unchecked.leaves, oid)
}

// NoteTruncate notes that the expected TRUNCATE has come.
func (o *Observations) NoteTruncate() { o.truncated.Store(true) }

func (o *Observations) peek() observed {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.unchecked
}

// forget removes what peek has returned, and keeps what has come since.
func (o *Observations) forget(checked observed) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unchecked.labels = o.unchecked.labels[len(checked.labels):]
	o.unchecked.leaves = o.unchecked.leaves[len(checked.leaves):]
}

// unexplained returns a sentence on an observation that neither fingerprint explains, or "". A label that only the
// later one has must have had its name before it was used.
func (o observed) unexplained(earlier, later *fingerprint.Table) string {
	for _, use := range o.labels {
		if _, isOld := earlier.Enums[use.enum][use.label]; isOld {
			continue
		}
		now, exists := later.Enums[use.enum][use.label]
		if !exists || use.xid != 0 && wal.Precedes(use.xid, now.Version) {
			return fmt.Sprintf("The enum label %q of one of its values was renamed.", use.label)
		}
	}
	for _, oid := range o.leaves {
		if !earlier.Partitions[oid].Leaf && !later.Partitions[oid].Leaf && later.Routes.Publishes(catalog.Truncate) {
			return "A partition came and went."
		}
	}
	return ""
}
