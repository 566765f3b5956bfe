package staging

import (
	"errors"
	"log/slog"
	"time"

	"github.com/dgraph-io/badger/v4"

	"serac/internal/task"
)

const (
	reclaimAfterBytes = 256 << 20
	// reclaimAfterEntries bounds the tables that a read has to search, however small the blocks are.
	reclaimAfterEntries = 50_000
	flushTimeout        = 5 * time.Second
)

// reclaimIfDue starts a reclaim once there is enough garbage, which is sooner on a disk with little room.
// The caller holds m.writing.
func (m *badgerMedium) reclaimIfDue() {
	free, err := freeDiskBytes(m.dir)
	if err != nil || free < marginBytes {
		return
	}
	enoughBytes := min(reclaimAfterBytes, max(1, free-headroomBytes))
	if m.freedBytes < enoughBytes && m.entries < reclaimAfterEntries || !m.reclaiming.TryLock() {
		return
	}
	task.Go(func() {
		defer m.reclaiming.Unlock()
		if err := m.reclaim(); err != nil && !isFull(err) {
			slog.Warn("could not free disk space in staging", "error", err)
		}
	})
}

// reclaim gives the space of freed blocks back to the file system. Badger learns what is garbage only in a compaction.
func (m *badgerMedium) reclaim() error {
	if err := m.compact(); err != nil {
		return err
	}
	for {
		err := m.collectOneFile()
		if errors.Is(err, badger.ErrNoRewrite) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (m *badgerMedium) compact() error {
	m.writing.Lock()
	defer m.writing.Unlock()
	if err := m.deleteFreed(); err != nil {
		return err
	}
	// Badger compacts no table that is the only one.
	for range 2 {
		if err := m.flush(); err != nil {
			return err
		}
	}
	tableBytes := int64(0)
	for _, level := range m.db.Load().Levels() {
		tableBytes += level.Size
	}
	db, err := m.prepareWrite(marginBytes + tableBytes)
	if err != nil {
		return err
	}
	m.freedBytes = 0
	m.entries = 0
	return db.Flatten(1)
}

// flush has Badger write its memtable, which so few keys would never fill, by deleting a long key that does not exist.
func (m *badgerMedium) flush() error {
	const fillers = 16
	filler := make([]byte, memTableBytes/fillers)
	db, err := m.prepareWrite(marginBytes)
	if err != nil {
		return err
	}
	before := db.Levels()[0].NumTables
	for range fillers + 1 {
		if _, err := m.prepareWrite(marginBytes); err != nil {
			return err
		}
		if err := db.Update(func(txn *badger.Txn) error { return txn.Delete(filler) }); err != nil {
			return err
		}
	}
	began := time.Now()
	for db.Levels()[0].NumTables == before && time.Since(began) < flushTimeout {
		time.Sleep(time.Millisecond)
	}
	return nil
}

// collectOneFile moves the live blocks out of a file of the value log, and deletes it.
func (m *badgerMedium) collectOneFile() error {
	m.writing.Lock()
	defer m.writing.Unlock()
	db, err := m.prepareWrite(marginBytes)
	if err != nil {
		m.freedBytes++ // there is more to do once there is room
		return err
	}
	return db.RunValueLogGC(0.5)
}
