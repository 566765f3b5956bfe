package metafile

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go/table"
)

// maxMetadataBytes bounds what a compressed metadata file may expand to.
const maxMetadataBytes = 256 << 20

var gzipMagic = []byte{0x1f, 0x8b}

// Parse reads table metadata as any engine or catalog may have written it, gzipped or not.
//
// The specification promises no order for snapshots, schemas, specs or sort orders, and some catalogs write them in
// that of a hash table. All metadata enters here, so all other code can rely on lists that run from old to new.
func Parse(encoded []byte) (table.Metadata, error) {
	encoded, err := decompress(encoded)
	if err != nil {
		return nil, err
	}
	encoded, err = sortLists(encoded)
	if err != nil {
		return nil, err
	}
	return table.ParseMetadataBytes(encoded)
}

// decompress recognizes gzip by the content, since catalogs do not agree on the name of such a file.
func decompress(encoded []byte) ([]byte, error) {
	if !bytes.HasPrefix(encoded, gzipMagic) {
		return encoded, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(reader, maxMetadataBytes+1))
	if len(plain) > maxMetadataBytes {
		return nil, fmt.Errorf("it expands to more than %d MB", maxMetadataBytes>>20)
	}
	return plain, err
}

// listEntry is an element of one of the metadata's lists, with the fields that tell its age.
type listEntry struct {
	SequenceNumber int64 `json:"sequence-number"`
	TimestampMs    int64 `json:"timestamp-ms"`
	SnapshotID     int64 `json:"snapshot-id"`
	SchemaID       int   `json:"schema-id"`
	SpecID         int   `json:"spec-id"`
	OrderID        int   `json:"order-id"`

	encoded json.RawMessage
}

func (e *listEntry) UnmarshalJSON(encoded []byte) error {
	type fields listEntry
	e.encoded = bytes.Clone(encoded)
	return json.Unmarshal(encoded, (*fields)(e))
}

func (e *listEntry) MarshalJSON() ([]byte, error) { return e.encoded, nil }

func byTime(a, b listEntry) int { return cmp.Compare(a.TimestampMs, b.TimestampMs) }

var listOrders = map[string]func(a, b listEntry) int{
	// Clocks may disagree, so the time decides only in format version 1, which has no sequence numbers.
	"snapshots": func(a, b listEntry) int {
		return cmp.Or(cmp.Compare(a.SequenceNumber, b.SequenceNumber), byTime(a, b))
	},
	"schemas":         func(a, b listEntry) int { return cmp.Compare(a.SchemaID, b.SchemaID) },
	"partition-specs": func(a, b listEntry) int { return cmp.Compare(a.SpecID, b.SpecID) },
	"sort-orders":     func(a, b listEntry) int { return cmp.Compare(a.OrderID, b.OrderID) },
	"snapshot-log":    byTime,
	"metadata-log":    byTime,
}

func sortLists(encoded []byte) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &fields); err != nil {
		return nil, err
	}
	changed := false
	for name, order := range listOrders {
		if fields[name] == nil {
			continue
		}
		var given []listEntry
		if err := json.Unmarshal(fields[name], &given); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		sorted := slices.SortedStableFunc(slices.Values(given), order)
		if name == "snapshot-log" {
			sorted = endWithCurrent(sorted, fields["current-snapshot-id"])
		}
		if slices.EqualFunc(given, sorted, func(a, b listEntry) bool { return bytes.Equal(a.encoded, b.encoded) }) {
			continue
		}
		list, err := json.Marshal(sorted)
		if err != nil {
			return nil, err
		}
		fields[name] = list
		changed = true
	}
	if !changed {
		return encoded, nil
	}
	return json.Marshal(fields)
}

// endWithCurrent keeps the current snapshot's entry last in the log, even if its writer's clock was behind.
func endWithCurrent(log []listEntry, currentID json.RawMessage) []listEntry {
	for i, entry := range slices.Backward(log) {
		if strconv.FormatInt(entry.SnapshotID, 10) == string(currentID) {
			return append(slices.Delete(log, i, i+1), entry)
		}
	}
	return log
}
