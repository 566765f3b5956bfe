package staging

import (
	"errors"
	"fmt"
	"hash/crc32"
	"sync/atomic"
)

var checksums = crc32.MakeTable(crc32.Castagnoli)

// Medium holds the blocks of a store. It is safe for concurrent use.
type Medium interface {
	Put(id uint64, content []byte) error
	// Visit calls use with a block's content, which is valid only during the call.
	Visit(id uint64, use func([]byte) error) error
	// Delete frees blocks, whose sizes add up to bytes.
	Delete(ids []uint64, bytes int64) error
}

// block names bytes in the store.
type block struct {
	ID       uint64
	Bytes    int
	Checksum uint32
}

// blockStore numbers, checks and counts the blocks of one medium.
type blockStore struct {
	medium    Medium
	lastID    atomic.Uint64
	usedBytes *atomic.Int64
}

func (s *blockStore) put(content []byte) (block, error) {
	b := block{ID: s.lastID.Add(1), Bytes: len(content), Checksum: crc32.Checksum(content, checksums)}
	if err := s.medium.Put(b.ID, content); err != nil {
		return block{}, fmt.Errorf("write to staging: %w", err)
	}
	s.usedBytes.Add(int64(b.Bytes))
	return b, nil
}

// read checks a block and calls use with its bytes, which are valid only during the call.
func (s *blockStore) read(b block, use func([]byte)) error {
	err := s.medium.Visit(b.ID, func(content []byte) error {
		if len(content) != b.Bytes || crc32.Checksum(content, checksums) != b.Checksum {
			return errors.New("a block is damaged")
		}
		use(content)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read from staging: %w", err)
	}
	return nil
}

func (s *blockStore) free(blocks ...block) error {
	if len(blocks) == 0 {
		return nil
	}
	var ids []uint64
	var bytes int64
	for _, b := range blocks {
		ids = append(ids, b.ID)
		bytes += int64(b.Bytes)
	}
	s.usedBytes.Add(-bytes)
	if err := s.medium.Delete(ids, bytes); err != nil {
		return fmt.Errorf("delete from staging: %w", err)
	}
	return nil
}
