// Package held keeps the changes to a table that is not ready, until its job or a batch takes them.
//
// They lie in objects in the warehouse, which the catalog lists in the same transaction as the checkpoint. So the source
// may forget them, and they outlast a crash, a lost staging folder and a takeover.
package held

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"

	"serac/iceberg/warehouse"
	"serac/replication/internal/receiver"
	"serac/replication/source"
)

// Object has some changes. It is stored in the catalog as JSON.
type Object struct {
	// Name is relative to the log's folder.
	Name string `json:"name"`
	// Until is the position of its batch, which includes all of them.
	Until source.Position `json:"until"`
}

// Log is the held changes of one table. A session writes to it, and any goroutine may Play what has been committed.
type Log struct {
	warehouse *warehouse.Warehouse
	folder    string

	mu        sync.Mutex
	committed []Object

	// shape is that of the session's changes.
	shape shape
	// buffer has records that no object has yet, the last of them in the transaction at lastAt.
	buffer []byte
	lastAt source.Position
	// written are the objects of the batch.
	written []Object
}

// NewLog returns an empty one.
func NewLog(in *warehouse.Warehouse, folder string) *Log { return &Log{warehouse: in, folder: folder} }

// StartSession takes the objects that the catalog lists, and the table as the session's changes have it.
func (l *Log) StartSession(committed []Object, table source.Table) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.committed = committed
	l.shape = shapeOf(table)
	l.buffer = nil
	l.lastAt = ""
	l.written = nil
}

// Add appends a change to the batch.
func (l *Log) Add(in receiver.Transaction, change source.Change) {
	if l.lastAt != in.At {
		l.lastAt = in.At
		l.buffer = receiver.AppendBegin(l.buffer, in)
	}
	l.buffer = receiver.AppendRecord(l.buffer, change)
}

// MemoryBytes is what Spill would free.
func (l *Log) MemoryBytes() int64 { return int64(len(l.buffer)) }

// Spill writes the batch's changes so far to an object.
func (l *Log) Spill(ctx context.Context) error {
	if len(l.buffer) == 0 {
		return nil
	}
	content, err := encode(l.shape, l.buffer)
	if err != nil {
		return err
	}
	// A name is never used twice, since a server that has lost the subscription may still be writing.
	object := Object{Name: rand.Text()}
	if err := l.warehouse.Write(ctx, l.folder+object.Name, content); err != nil {
		return err
	}
	l.written = append(l.written, object)
	if l.shape.Identity, err = identityAfter(l.shape.Identity, l.buffer); err != nil {
		return err
	}
	l.buffer = nil
	l.lastAt = ""
	return nil
}

// Seal ends the batch at a position. It comes after Spill.
func (l *Log) Seal(position source.Position) {
	for i := range l.written {
		l.written[i].Until = position
	}
}

// Uncommitted returns the objects of the batch, and the number of the first.
func (l *Log) Uncommitted() (_ []Object, first int) { return l.written, len(l.objects()) }

// Committed starts the next batch.
func (l *Log) Committed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.committed = append(slices.Clip(l.committed), l.written...)
	l.written = nil
}

func (l *Log) objects() []Object {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.committed
}
