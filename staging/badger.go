package staging

import (
	"encoding/binary"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"golang.org/x/sys/unix"
)

const (
	// Larger values go to the value log. So Badger's tables hold little more than keys, and are written in a moment.
	valueThresholdBytes = 128
	valueLogFileBytes   = 32 << 20
	memTableBytes       = 512 << 10
	// A block is stored only while headroomBytes of the disk are free, and anything else is written while marginBytes
	// are. The difference lets staging free space on a disk that it has filled itself.
	headroomBytes = 128 << 20
	marginBytes   = 48 << 20
	// releaseAboveBytes is the size from which a block is worth a system call to leave the resident set.
	releaseAboveBytes = 32 << 10
)

// badgerMedium keeps each block as one entry.
//
// Badger writes its files through sparse memory maps, where a full disk is no error but a SIGBUS that kills the
// process. So it writes only when it is asked to, and it is asked only right after a check for free space: it has no
// compactors, and on a full disk it is not even opened or closed. The files that it keeps writing to are allocated in
// advance. The one risk left is a disk that loses all of marginBytes in the milliseconds in which Badger starts a new
// file.
type badgerMedium struct {
	dir string
	// db is nil until there has been room to open it.
	db atomic.Pointer[badger.DB]

	// writing is held from a check for space to the end of the write, and guards the fields below.
	writing sync.Mutex
	mapped  mappedFiles
	// undeleted are freed blocks whose deletion waits for space.
	undeleted []uint64
	// freedBytes and entries count what was freed and written since the last reclaim.
	freedBytes int64
	entries    int

	reclaiming sync.Mutex
}

func openBadger(dir string) (*badgerMedium, error) {
	m := &badgerMedium{dir: dir}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if _, err := m.prepareWrite(marginBytes); err != nil && !isFull(err) {
		return nil, err
	}
	return m, nil
}

func (m *badgerMedium) options() badger.Options {
	const never = 1 << 20
	return badger.DefaultOptions(m.dir).
		WithLogger(nil).WithMetricsEnabled(false).WithDetectConflicts(false).
		WithCompression(options.None).WithBlockCacheSize(0).
		WithMemTableSize(memTableBytes).WithNumMemtables(2).
		WithValueThreshold(valueThresholdBytes).WithValueLogFileSize(valueLogFileBytes).
		// Only reclaim compacts, straight into the last level.
		WithNumCompactors(0).WithNumLevelZeroTables(1).WithNumLevelZeroTablesStall(never).WithBaseLevelSize(1 << 40)
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// prepareWrite checks for free space, opens Badger if need be, and gives disk blocks to its newest files. Call it right
// before every call that can make Badger write, with m.writing held.
func (m *badgerMedium) prepareWrite(freeBytes int64) (*badger.DB, error) {
	if err := requireFree(m.dir, freeBytes); err != nil {
		return nil, err
	}
	db := m.db.Load()
	if db == nil {
		var err error
		if db, err = badger.Open(m.options()); err != nil {
			return nil, err
		}
		m.db.Store(db)
	}
	allocated, err := m.mapped.allocate(m.dir)
	if err != nil || !allocated {
		return db, err
	}
	return db, requireFree(m.dir, marginBytes)
}

// close closes Badger, except on a full disk, since closing writes a table. Badger then stays open, but the process is
// about to end.
func (m *badgerMedium) close() error {
	m.reclaiming.Lock()
	defer m.reclaiming.Unlock()
	m.writing.Lock()
	defer m.writing.Unlock()
	if err := m.deleteFreed(); err != nil {
		return err
	}
	db, err := m.prepareWrite(marginBytes)
	if err != nil {
		return err
	}
	return db.Close()
}

func blockKey(id uint64) []byte { return binary.BigEndian.AppendUint64([]byte{'b'}, id) }

func (m *badgerMedium) Put(id uint64, content []byte) error {
	if err := m.set(id, content); err != nil {
		return err
	}
	// Badger wrote through a memory map; a visit takes those pages out of the resident set.
	return m.Visit(id, func([]byte) error { return nil })
}

func (m *badgerMedium) set(id uint64, content []byte) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	defer m.reclaimIfDue()
	db, err := m.prepareWrite(headroomBytes)
	if err != nil {
		return err
	}
	m.entries++
	return db.Update(func(txn *badger.Txn) error { return txn.Set(blockKey(id), content) })
}

func (m *badgerMedium) Visit(id uint64, use func([]byte) error) error {
	return m.db.Load().View(func(txn *badger.Txn) error {
		item, err := txn.Get(blockKey(id))
		if err != nil {
			return err
		}
		return item.Value(func(content []byte) error {
			if len(content) > releaseAboveBytes {
				defer releasePages(content)
			}
			return use(content)
		})
	})
}

// Delete frees some blocks. It succeeds on a full disk too, so that logs can still be read and closed.
func (m *badgerMedium) Delete(ids []uint64, bytes int64) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	defer m.reclaimIfDue()
	m.undeleted = append(m.undeleted, ids...)
	m.freedBytes += bytes
	if err := m.deleteFreed(); !isFull(err) {
		return err
	}
	return nil
}

// deleteFreed deletes the undeleted blocks from Badger. The caller holds m.writing.
func (m *badgerMedium) deleteFreed() error {
	const perTransaction = 256
	for len(m.undeleted) > 0 {
		db, err := m.prepareWrite(marginBytes)
		if err != nil {
			return err
		}
		ids := m.undeleted[:min(len(m.undeleted), perTransaction)]
		err = db.Update(func(txn *badger.Txn) error {
			for _, id := range ids {
				if err := txn.Delete(blockKey(id)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		m.entries += len(ids)
		m.undeleted = m.undeleted[len(ids):]
	}
	return nil
}
