package binlog

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"serac/replication/source/mysql/internal/statement"
)

// MaxEventBytes bounds an event, packed or unpacked. It is twice what MySQL's own replicas accept.
const MaxEventBytes = 2 << 30

// ErrDamaged means that the log cannot be read on from here.
var ErrDamaged = errors.New("the binary log is damaged")

func damaged(what string) error { return fmt.Errorf("%w: %s", ErrDamaged, what) }

// Coordinates name a point in one server's log: the number of a file, and an offset in it.
type Coordinates struct {
	File   int64 `json:"file"`
	Offset int64 `json:"offset"`
}

// Before reports whether c comes first.
func (c Coordinates) Before(other Coordinates) bool {
	return cmp.Or(cmp.Compare(c.File, other.File), cmp.Compare(c.Offset, other.Offset)) < 0
}

// SplitName takes the name of a log file apart: "binlog.000007" gives "binlog." and 7.
func SplitName(name string) (base string, number int64, err error) {
	dot := strings.LastIndexByte(name, '.')
	number, err = strconv.ParseInt(name[dot+1:], 10, 64)
	return name[:dot+1], number, err
}

// Kind is a class of events.
type Kind int

// The kinds.
const (
	// Other events only move the reader on, or begin or end a transaction.
	Other Kind = iota
	Query
	TableMap
	Rows
	// Prepare ends the first half of an XA transaction.
	Prepare
)

// Event is valid until the next is read.
type Event struct {
	Kind Kind
	Type replication.EventType
	Body []byte
	// Begins and Ends are set for the first and the last event of a transaction.
	Begins, Ends bool
	// Statement is that of a Query. An event that is not known counts as a write.
	statement.Statement
	// Strict is set if the statement would have failed rather than change a value to fit.
	Strict bool
}

// Transaction is what the first event of a transaction says.
type Transaction struct {
	At     Coordinates
	GTID   GTID
	Server uint32
	Time   time.Time
	// XA is set if its rows may wait for another transaction to commit them.
	XA bool
	// twoPhaseAlter marks a part of an ALTER that MariaDB logs twice, and may yet undo.
	twoPhaseAlter bool
}

const headerBytes = replication.EventHeaderSize

// rawEvent is an event with its header. It has at least headerBytes.
type rawEvent []byte

func (r rawEvent) timestamp() uint32 { return binary.LittleEndian.Uint32(r) }

func (r rawEvent) eventType() replication.EventType { return replication.EventType(r[4]) }

func (r rawEvent) serverID() uint32 { return binary.LittleEndian.Uint32(r[5:]) }

// size counts the header and the checksum too.
func (r rawEvent) size() int64 { return int64(binary.LittleEndian.Uint32(r[9:])) }

// endOffset is the low 32 bits of where the event ends in its file, or 0 if it is in none.
func (r rawEvent) endOffset() int64 { return int64(binary.LittleEndian.Uint32(r[13:])) }

func (r rawEvent) hasFlag(flag uint16) bool { return binary.LittleEndian.Uint16(r[17:])&flag != 0 }

func (r rawEvent) body() []byte { return r[headerBytes:] }
