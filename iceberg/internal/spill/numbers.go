package spill

import (
	"encoding/binary"
	"io"

	"serac/internal/tempspace"
)

// heldNumberBytes is how much of a list stays in memory.
const heldNumberBytes = 1 << 20

// Numbers is a list that is written once, and then read from its start. It takes little room if neighbors are close.
type Numbers struct {
	file file
	tail []byte
	last uint64
}

// NewNumbers returns an empty list, which must be closed. The budget may be nil.
func NewNumbers(dir string, budget *tempspace.Budget) *Numbers {
	return &Numbers{file: file{dir: dir, budget: budget}}
}

// Add appends a number.
func (n *Numbers) Add(number uint64) error {
	n.tail = binary.AppendVarint(n.tail, int64(number-n.last))
	n.last = number
	if len(n.tail) < heldNumberBytes {
		return nil
	}
	err := n.file.appendBlock(n.tail)
	n.tail = n.tail[:0]
	return err
}

// Read returns a function that gives one number after the other.
func (n *Numbers) Read() func() (uint64, error) {
	blocks := blockReader{file: &n.file, end: n.file.size}
	tail := n.tail
	var unread, scratch []byte
	var number uint64
	return func() (_ uint64, err error) {
		switch {
		case len(unread) > 0:
		case blocks.offset < blocks.end:
			if unread, err = blocks.next(&scratch); err != nil {
				return 0, err
			}
		case len(tail) > 0:
			unread, tail = tail, nil
		default:
			return 0, io.ErrUnexpectedEOF
		}
		step, size := binary.Varint(unread)
		number += uint64(step)
		unread = unread[size:]
		return number, nil
	}
}

// Close frees the list.
func (n *Numbers) Close() { n.file.close() }
