package held

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"serac/internal/row"
	"serac/replication/internal/receiver"
	"serac/replication/source"
)

// An object is compressed with zstd. It has a line of JSON with its shape, and then records as in the receiver's log.
const formatVersion = 1

// shape says what the cells of an object's changes are.
type shape struct {
	Format int `json:"format"`
	// Table is the ID of the source's table.
	Table     string     `json:"table"`
	Names     []string   `json:"names"`
	ColumnIDs []int      `json:"column_ids"`
	Types     []row.Type `json:"types"`
	// Identity holds until the first Rekey.
	Identity source.Identity `json:"identity"`
}

func shapeOf(table source.Table) shape {
	s := shape{Format: formatVersion, Table: table.ID, ColumnIDs: table.ColumnIDs, Identity: table.Identity}
	for _, column := range table.Columns {
		s.Names = append(s.Names, column.Name)
		s.Types = append(s.Types, column.Type)
	}
	return s
}

func encode(s shape, records []byte) ([]byte, error) {
	var content bytes.Buffer
	compressor, err := zstd.NewWriter(&content,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, err
	}
	if err := json.NewEncoder(compressor).Encode(s); err != nil {
		return nil, err
	}
	if _, err := compressor.Write(records); err != nil {
		return nil, err
	}
	err = compressor.Close()
	return content.Bytes(), err
}

func decode(content []byte) (s shape, records []byte, _ error) {
	decompressor, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return s, nil, err
	}
	defer decompressor.Close()
	plain, err := decompressor.DecodeAll(content, nil)
	if err != nil {
		return s, nil, err
	}
	header, records, _ := bytes.Cut(plain, []byte("\n"))
	if err := json.Unmarshal(header, &s); err != nil {
		return s, nil, err
	}
	if s.Format != formatVersion {
		return s, nil, fmt.Errorf("held changes have format %d", s.Format)
	}
	return s, records, nil
}

// eachRecord visits records that stay valid as long as their bytes.
func eachRecord(records []byte, visit func(receiver.Record) error) error {
	for len(records) > 0 {
		record, rest, whole := receiver.CutRecord(records)
		if !whole {
			return io.ErrUnexpectedEOF
		}
		if err := visit(record); err != nil {
			return err
		}
		records = rest
	}
	return nil
}

// identityAfter returns the identity of the changes that follow some records.
func identityAfter(identity source.Identity, records []byte) (source.Identity, error) {
	err := eachRecord(records, func(record receiver.Record) error {
		if record.Operation != source.Rekey {
			return nil
		}
		identity = source.Identity{}
		return json.Unmarshal(record.New, &identity)
	})
	return identity, err
}
