package follow

import (
	"fmt"
	"strconv"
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
	// lastTruncate is the last transaction in which it has shown any.
	lastTruncate atomic.Uint32
	// isNewlyPublished is set until the first reader of such a table has noted its open writers.
	isNewlyPublished bool
}

type observed struct {
	labels  []labelUse
	leaves  []leafUse
	writers []uint32
}

// leafUse is the first change to a partition.
type leafUse struct{ oid, xid uint32 }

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
func (o *Observations) NoteLeaf(oid, xid uint32) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unchecked.leaves = append(o.unchecked.leaves, leafUse{oid, xid})
}

// NoteOpenWriters notes the transactions that have written to the table, and that a reader has not waited for.
func (o *Observations) NoteOpenWriters(xids []uint32) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.isNewlyPublished {
		o.unchecked.writers = xids
		o.isNewlyPublished = false
	}
}

// NoteTruncate notes that a transaction has truncated the table, and whether the review expects that.
func (o *Observations) NoteTruncate(xid uint32, isExpected bool) {
	o.lastTruncate.Store(xid)
	if isExpected {
		o.truncated.Store(true)
	}
}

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
	o.unchecked.writers = o.unchecked.writers[len(checked.writers):]
}

// unexplained returns a sentence on an observation that neither fingerprint explains, or "". A label that only the
// later one has must have had its name before it was used.
func (o observed) unexplained(earlier, later *fingerprint.Table) string {
	for _, use := range o.labels {
		if _, isOld := earlier.Enums[use.enum][use.label]; isOld {
			continue
		}
		now, exists := later.Enums[use.enum][use.label]
		isEarly := use.xid != 0 && wal.Precedes(use.xid, now.Version)
		if !exists || isEarly && !earlier.RenamedOneLabel(later, use.enum) {
			return fmt.Sprintf("The enum label %q of one of its values was renamed.", use.label)
		}
	}
	if !later.Routes.Publishes(catalog.Truncate) {
		return ""
	}
	for _, use := range o.leaves {
		if !earlier.Partitions[use.oid].Leaf && !later.Partitions[use.oid].Leaf {
			return "A partition came and went."
		}
		if use.mayBeTruncatedInPlace(later) && later.Partitions[use.oid].Empty {
			return "A partition was filled and truncated by the transaction that made it."
		}
	}
	return ""
}

// suspicion returns a sentence on an observation that a fingerprint cannot prove harmless, or "".
func (o observed) suspicion(later *fingerprint.Table) string {
	for _, use := range o.leaves {
		if use.mayBeTruncatedInPlace(later) && later.Routes.Publishes(catalog.Truncate) {
			return "A partition was filled by the transaction that made it, which may have truncated it too."
		}
	}
	return ""
}

// subtransactionReach is how far the id of a subtransaction is taken to be from its parent's, at most. The ids of old
// transactions, which wrap around, are farther.
const subtransactionReach = 1 << 24

// mayBeTruncatedInPlace reports whether the change is from the transaction that made the leaf. A TRUNCATE there keeps
// the file, and so leaves no trace.
func (use leafUse) mayBeTruncatedInPlace(table *fingerprint.Table) bool {
	leaf := table.Partitions[use.oid]
	attachedBy, err := strconv.ParseUint(leaf.AttachedBy, 10, 32)
	return err == nil && leaf.File == use.oid && uint32(attachedBy)-use.xid < subtransactionReach
}
