// Package fake has what replication is tested on: two sources and a destination in memory, and the server around them.
// All work on the fake clock of testing/synctest. Only tests may import the package.
package fake

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"serac/iceberg"
	"serac/internal/row"
	"serac/replication/source"
)

var (
	// ErrCutOff ends the streams that a source cuts.
	ErrCutOff = errors.New("the connection was cut off")
	// ErrInjected is what a step of Faults fails with.
	ErrInjected = errors.New("the destination did not answer")
)

// Rows are those of a table (id, n), by id.
type Rows map[uint32]uint32

// Write sets a row's n, or deletes the row.
type Write struct {
	Table   string
	ID, N   uint32
	Deletes bool
	// From is only set by Move.
	From *uint32
}

// Set inserts or updates a row. An n of 0 deletes it.
func Set(table string, id, n uint32) Write { return Write{Table: table, ID: id, N: n, Deletes: n == 0} }

// Delete deletes a row, if there is one.
func Delete(table string, id uint32) Write { return Set(table, id, 0) }

// Move gives a row of a Database another key, if it exists and the key is free.
func Move(table string, from, to uint32) Write { return Write{Table: table, ID: to, From: &from} }

// play applies a write, and returns the change that a source sends for it, if any.
func (r Rows) play(w Write) (_ source.Change, isChange bool) {
	_, existed := r[w.ID]
	if w.Deletes {
		delete(r, w.ID)
		return source.Change{Operation: source.Delete, OldKey: Pack(w.ID)}, existed
	}
	r[w.ID] = w.N
	if existed {
		return source.Change{Operation: source.Update, New: Pack(w.ID, w.N)}, true
	}
	return source.Change{Operation: source.Insert, New: Pack(w.ID, w.N)}, true
}

// Name is that of a table's replica.
func Name(table string) iceberg.Name { return iceberg.Name{Namespace: "public", Table: table} }

// Describe returns a table (id, n) whose key is id.
func Describe(table string) source.Table {
	integer := row.Type{Kind: row.Int}
	return source.Table{
		ID:          table,
		Schema:      "public",
		Name:        table,
		ColumnIDs:   []int{1, 2},
		Identity:    source.Identity{Key: []int{0}},
		Fingerprint: []byte("{}"),
		Columns:     []row.Column{{Name: "id", Type: integer, Identifier: true}, {Name: "n", Type: integer}},
	}
}

// Pack returns a row of integers.
func Pack(values ...uint32) (r row.Row) {
	for _, value := range values {
		r = r.Append(binary.BigEndian.AppendUint32(nil, value))
	}
	return r
}

// Format prints the first cells of a row, one for each column.
func Format(columns []row.Column, r row.Row) string {
	var values []string
	for number, cell := range r.Cells(nil)[:len(columns)] {
		switch {
		case cell.IsNull():
			values = append(values, "NULL")
		case columns[number].Type.Kind == row.Int:
			values = append(values, fmt.Sprint(binary.BigEndian.Uint32(cell.Value())))
		default:
			values = append(values, string(cell.Value()))
		}
	}
	return strings.Join(values, " ")
}

// Project puts a row into other columns, by their field ids. One that the row lacks is NULL.
func Project(r row.Row, from, to []row.Column) (projected row.Row) {
	cells := r.Cells(nil)
	for _, wanted := range to {
		number := slices.IndexFunc(from, func(c row.Column) bool { return c.FieldID == wanted.FieldID })
		if number < 0 {
			projected = projected.AppendNull()
		} else {
			projected = append(projected, cells[number]...)
		}
	}
	return projected
}

// PositionOf returns the position that includes a number of transactions.
func PositionOf(count int) source.Position { return source.Position(fmt.Sprintf("%08d", count)) }

func countOf(position source.Position) int {
	count, _ := strconv.Atoi(string(position)) // all positions here come from PositionOf
	return count
}

// Hook runs before some work on a table, which it may hold up or fail.
type Hook func(ctx context.Context, table string) error

// holdUp returns a hook that keeps the work on one table waiting until release is called.
func holdUp(held string) (_ Hook, release func()) {
	released := make(chan struct{})
	hook := func(ctx context.Context, table string) error {
		if table != held {
			return nil
		}
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return hook, func() { close(released) }
}

// Fail returns a hook that fails the work on one table.
func Fail(failed string, cause error) Hook {
	return func(_ context.Context, table string) error {
		if table == failed {
			return cause
		}
		return nil
	}
}

// FailOnce is Fail for the first time only.
func FailOnce(failed string, cause error) Hook {
	var done atomic.Bool
	return func(_ context.Context, table string) error {
		if table == failed && !done.Swap(true) {
			return cause
		}
		return nil
	}
}

// Gate counts one kind of work by table, and runs a hook before it. Its zero value lets all through.
type Gate struct {
	mu     sync.Mutex
	hook   Hook
	counts map[string]int
}

// Set takes nil for no hook.
func (g *Gate) Set(hook Hook) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hook = hook
}

// HoldUp keeps the work on one table waiting until release is called.
func (g *Gate) HoldUp(table string) (release func()) {
	hook, release := holdUp(table)
	g.Set(hook)
	return release
}

// Count returns how often the work on a table has begun.
func (g *Gate) Count(table string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.counts[table]
}

func (g *Gate) pass(ctx context.Context, table string) error {
	g.mu.Lock()
	if g.counts == nil {
		g.counts = map[string]int{}
	}
	g.counts[table]++
	hook := g.hook
	g.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(ctx, table)
}

// monitor guards a source's state, and wakes its streams at each change.
type monitor struct {
	mu sync.Mutex
	// changed is closed and replaced at each change.
	changed chan struct{}
	// cuts counts the times that all streams were ended.
	cuts int
}

func (m *monitor) change(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit()
	close(m.changed)
	m.changed = make(chan struct{})
}

// CutStreams ends the streams of all links so far.
func (m *monitor) CutStreams() { m.change(func() { m.cuts++ }) }

// stream calls send until it has nothing more, and again after each change. It takes the count of cuts of its link.
func (m *monitor) stream(ctx context.Context, cuts int, send func() (sent bool, _ error)) error {
	for ctx.Err() == nil {
		m.mu.Lock()
		changed := m.changed
		isCut := m.cuts != cuts
		m.mu.Unlock()
		if isCut {
			return ErrCutOff
		}
		sent, err := send()
		if err != nil {
			return err
		}
		if !sent {
			select {
			case <-ctx.Done():
			case <-changed:
			}
		}
	}
	return ctx.Err()
}

func locked[T any](m *monitor, read func() T) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return read()
}

// followedAs returns the number under which a link follows a table at a position, or -1.
func followedAs(followed []source.Table, table string, at source.Position) int {
	return slices.IndexFunc(followed, func(t source.Table) bool { return t.Name == table && t.Since <= at })
}
