// Package namelock lets goroutines lock things by name.
package namelock

import (
	"context"
	"sync"
)

// Set has a lock for every name. Its zero value is ready for use.
type Set[Name comparable] struct {
	mu sync.Mutex
	// held has a channel for each name that is taken, which is closed when it is free again.
	held map[Name]chan struct{}
}

// Lock waits until it can take all the names at once, so that callers cannot deadlock on their order.
func (s *Set[Name]) Lock(ctx context.Context, names ...Name) (unlock func(), err error) {
	for {
		unlock, other := s.try(names)
		if unlock != nil {
			return unlock, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-other:
		}
	}
}

// TryLock takes all the names if all are free, and does not wait.
func (s *Set[Name]) TryLock(names ...Name) (unlock func(), taken bool) {
	unlock, _ = s.try(names)
	return unlock, unlock != nil
}

// During runs work with the names locked.
func (s *Set[Name]) During(ctx context.Context, names []Name, work func() error) error {
	unlock, err := s.Lock(ctx, names...)
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}

func (s *Set[Name]) try(names []Name) (unlock func(), other chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if other := s.held[name]; other != nil {
			return nil, other
		}
	}
	if s.held == nil {
		s.held = map[Name]chan struct{}{}
	}
	mine := make(chan struct{})
	for _, name := range names {
		s.held[name] = mine
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, name := range names {
			delete(s.held, name)
		}
		close(mine)
	}, nil
}
