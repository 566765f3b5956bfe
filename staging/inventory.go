package staging

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"serac/internal/durable"
)

// The name carries the format's version: a release with another format finds no inventory and starts empty.
const inventoryFile = "inventory-2"

// inventory lists what a cleanly stopped store holds. It exists only while the store is closed. Its file ends with a
// checksum of the whole folder, since Badger may panic on files that are damaged.
type inventory struct {
	LastBlockID uint64
	IndexBytes  int64
	Indexes     map[string]indexState
}

func (s *Store) folderChecksum(encoded []byte) ([]byte, error) {
	sum := crc32.New(checksums)
	sum.Write(encoded)
	entries, err := os.ReadDir(s.badgerDir())
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		file, err := os.Open(filepath.Join(s.badgerDir(), entry.Name()))
		if err != nil {
			return nil, err
		}
		sum.Write([]byte(entry.Name()))
		_, err = io.Copy(sum, file)
		file.Close()
		if err != nil {
			return nil, err
		}
	}
	return binary.BigEndian.AppendUint32(nil, sum.Sum32()), nil
}

func (s *Store) saveInventory() error {
	saved := inventory{
		LastBlockID: s.lastBlockID.Load(),
		IndexBytes:  s.space.indexes.Load(),
		Indexes:     map[string]indexState{},
	}
	for name, index := range s.indexes {
		saved.Indexes[name] = index.state
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(saved); err != nil {
		return err
	}
	sum, err := s.folderChecksum(encoded.Bytes())
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(s.dir, inventoryFile), append(encoded.Bytes(), sum...))
}

// reopen loads what a clean stop has left. Its error says why the store must start empty instead.
func (s *Store) reopen() error {
	path := filepath.Join(s.dir, inventoryFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	encoded := content[:max(0, len(content)-crc32.Size)]
	if sum, err := s.folderChecksum(encoded); err != nil || !bytes.HasSuffix(content, sum) {
		return errors.Join(errors.New("the folder is damaged"), err)
	}
	var saved inventory
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&saved); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	if err := durable.Sync(s.dir); err != nil {
		return err
	}
	if s.badger, err = openBadger(s.badgerDir()); err != nil {
		return err
	}
	if s.badger.db.Load() == nil {
		return errors.New("the disk is too full to open it")
	}
	s.lastBlockID.Store(saved.LastBlockID)
	s.space.indexes.Store(saved.IndexBytes)
	for name, state := range saved.Indexes {
		s.indexes[name] = newIndex(s, name, state)
	}
	return nil
}
