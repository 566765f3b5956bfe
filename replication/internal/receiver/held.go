package receiver

import (
	"io"
	"log/slog"
	"math"

	"serac/replication/source"
	"serac/staging"
)

// Held is a log of one table's changes, put aside until the table has been copied.
type Held struct {
	log *staging.Log
	// lastAt is the transaction of the last change.
	lastAt source.Position
}

// NewHeld returns an empty one, which must be closed.
func NewHeld(store *staging.Store) *Held { return &Held{log: store.NewLog()} }

// Add appends a change. After an error the log may end in part of a record.
func (h *Held) Add(in Transaction, change source.Change) error {
	if h.lastAt != in.At {
		h.lastAt = in.At
		if err := h.write(in.record()); err != nil {
			return err
		}
	}
	return h.write(change)
}

func (h *Held) write(change source.Change) error {
	var header [headerBytes]byte
	for _, part := range [...][]byte{appendHeader(header[:0], change), change.OldKey, change.New} {
		if _, err := h.log.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// Spill moves the changes out of memory.
func (h *Held) Spill() error { return h.log.Spill() }

// Peek returns the records, and leaves them in the log.
func (h *Held) Peek() io.Reader { return lookAhead(h.log, 0, math.MaxInt64) }

// Consume returns the records, and frees their room in staging as they are read.
func (h *Held) Consume() io.Reader { return h.log }

// Close frees what is left.
func (h *Held) Close() { closeLog(h.log) }

func closeLog(log *staging.Log) {
	if err := log.Close(); err != nil {
		slog.Warn("could not free staged changes", "error", err)
	}
}
