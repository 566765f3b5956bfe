package catalog

import (
	"sync"
	"time"
)

// supersededFiles are metadata files of Serac's for which a REST catalog has written its own, in folders that no sweep
// visits. The zero value is empty.
type supersededFiles struct {
	mu sync.Mutex
	// due has, by location, when no query is going to open a file any more.
	due map[string]time.Time
}

func (s *supersededFiles) add(location string, grace time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.due == nil {
		s.due = map[string]time.Time{}
	}
	s.due[location] = time.Now().Add(grace)
}

// takeDue removes and returns the files that may be deleted now.
func (s *supersededFiles) takeDue() (locations []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for location, due := range s.due {
		if time.Now().After(due) {
			locations = append(locations, location)
			delete(s.due, location)
		}
	}
	return locations
}
