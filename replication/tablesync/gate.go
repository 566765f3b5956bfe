package tablesync

import (
	"context"
	"slices"
	"sync"

	"serac/replication/source"
)

// gate lets jobs wait until their session has got to a position.
type gate struct {
	// wake tells the session that a job has begun to wait.
	wake func()

	mu      sync.Mutex
	reached source.Position
	waiting []*gateWaiter
}

type gateWaiter struct {
	position source.Position
	passed   chan source.Position
}

// await returns the position that the session has got to.
func (g *gate) await(ctx context.Context, position source.Position) (source.Position, error) {
	w := &gateWaiter{position: position, passed: make(chan source.Position, 1)}
	g.change(func() { g.waiting = append(g.waiting, w) })
	g.wake()
	select {
	case reached := <-w.passed:
		return reached, nil
	case <-ctx.Done():
		g.change(func() { g.waiting = slices.DeleteFunc(g.waiting, func(other *gateWaiter) bool { return other == w }) })
		return "", ctx.Err()
	}
}

func (g *gate) reach(position source.Position) { g.change(func() { g.reached = position }) }

func (g *gate) change(edit func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	edit()
	g.waiting = slices.DeleteFunc(g.waiting, func(w *gateWaiter) bool {
		if w.position > g.reached {
			return false
		}
		w.passed <- g.reached
		return true
	})
}

// Demand is the positions that some jobs wait for.
type Demand struct {
	Jobs             int
	Earliest, Latest source.Position
}

func (d *Demand) add(position source.Position) {
	if d.Jobs == 0 || position < d.Earliest {
		d.Earliest = position
	}
	d.Latest = max(d.Latest, position)
	d.Jobs++
}

func (g *gate) demand() (d Demand) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, w := range g.waiting {
		d.add(w.position)
	}
	return d
}
