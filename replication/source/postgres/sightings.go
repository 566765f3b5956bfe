package postgres

import (
	"fmt"
	"sync"
)

// sightings are what the stream and the copy have shown of a table since the last check. Whatever came and went
// between two fingerprints shows only here.
type sightings struct {
	mu     sync.Mutex
	labels []labelUse
	leaves []uint32
	// truncated is set once the stream has shown the TRUNCATE that the review counted on.
	truncated bool
}

func (s *sightings) note(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// labelUse is the first use of an enum's label, by a transaction or else by a copy.
type labelUse struct {
	enum, xid uint32
	label     string
}

// labelObserver returns a function for one goroutine's values of one column.
func (s *sightings) labelObserver(enum uint32, xid *uint32) func(label []byte) {
	reported := map[string]bool{}
	return func(label []byte) {
		if !reported[string(label)] {
			reported[string(label)] = true
			s.note(func() { s.labels = append(s.labels, labelUse{enum, *xid, string(label)}) })
		}
	}
}

// sighted is a copy of the sightings at one moment.
type sighted struct {
	labels []labelUse
	leaves []uint32
}

func (s *sightings) peek() (seen sighted) {
	s.note(func() { seen = sighted{s.labels, s.leaves} })
	return seen
}

// forget takes what peek has returned.
func (s *sightings) forget(seen sighted) {
	s.note(func() { s.labels, s.leaves = s.labels[len(seen.labels):], s.leaves[len(seen.leaves):] })
}

// unknownTo says what was seen that neither fingerprint explains. A label that only the later one has must have had
// its name before it was used.
func (s sighted) unknownTo(earlier, later *fingerprint) string {
	for _, use := range s.labels {
		_, old := earlier.Enums[use.enum][use.label]
		if now, exists := later.Enums[use.enum][use.label]; !old && (!exists || use.xid != 0 && precedes(use.xid, now.Version)) {
			return fmt.Sprintf("The enum label %q of one of its values was renamed.", use.label)
		}
	}
	for _, oid := range s.leaves {
		if !earlier.Partitions[oid].Leaf && !later.Partitions[oid].Leaf && later.Places.publishes('t') {
			return "A partition came and went."
		}
	}
	return ""
}
