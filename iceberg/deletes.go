package iceberg

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	spec "github.com/apache/iceberg-go"

	"serac/iceberg/layout"
	"serac/internal/row"
)

// deleteColumns are the columns of a file of position deletes, with the ids that Iceberg reserves.
var deleteColumns = []row.Column{
	{Name: "file_path", Type: row.Type{Kind: row.String}, Identifier: true, FieldID: 2147483546},
	{Name: "pos", Type: row.Type{Kind: row.Long}, Identifier: true, FieldID: 2147483545},
}

// Deletes is a set of rows, each named by its file's location and its position. The zero value is empty.
type Deletes struct{ byFile map[string]*roaring.Bitmap }

// Add puts a row into the set, and reports whether it is new there.
func (d *Deletes) Add(location string, position uint32) bool {
	positions := d.byFile[location]
	if positions == nil {
		if d.byFile == nil {
			d.byFile = map[string]*roaring.Bitmap{}
		}
		positions = roaring.New()
		d.byFile[location] = positions
	}
	return positions.CheckedAdd(position)
}

// AddFile adds the rows that a delete file names.
func (d *Deletes) AddFile(ctx context.Context, file File, content io.ReaderAt) error {
	var location string
	return readRows(content, file, deleteColumns, everyRow(file, nil), func(_ int64, r row.Row) error {
		path, rest := r.Next()
		position, _ := rest.Next()
		if location != string(path.Value()) {
			location = string(path.Value())
		}
		d.Add(location, uint32(binary.BigEndian.Uint64(position.Value())))
		return ctx.Err()
	})
}

// Merge adds the rows of another set that are in some locations, or all of them if only is nil.
func (d *Deletes) Merge(other Deletes, only map[string]bool) {
	for location, positions := range other.byFile {
		if only == nil || only[location] {
			d.Add(location, positions.Minimum())
			d.byFile[location].Or(positions)
		}
	}
}

// Has reports whether a row is in the set.
func (d *Deletes) Has(location string, position uint32) bool {
	positions := d.byFile[location]
	return positions != nil && positions.Contains(position)
}

// Clone returns a set that shares nothing with this one.
func (d Deletes) Clone() (clone Deletes) {
	clone.Merge(d, nil)
	return clone
}

// Without returns the rows that another set lacks.
func (d Deletes) Without(other Deletes) Deletes {
	rest := Deletes{byFile: map[string]*roaring.Bitmap{}}
	for location, positions := range d.byFile {
		left := roaring.AndNot(positions, other.In(location))
		if !left.IsEmpty() {
			rest.byFile[location] = left
		}
	}
	return rest
}

// Forget drops the deleted positions that are recorded for a file.
func (d Deletes) Forget(location string) { delete(d.byFile, location) }

// Locations returns, sorted, the locations that have a row in the set.
func (d Deletes) Locations() []string { return slices.Sorted(maps.Keys(d.byFile)) }

// All yields the positions of each location, which the caller must not change.
func (d Deletes) All() iter.Seq2[string, *roaring.Bitmap] { return maps.All(d.byFile) }

// In returns the positions of one location, which the caller must not change.
func (d Deletes) In(location string) *roaring.Bitmap {
	if positions := d.byFile[location]; positions != nil {
		return positions
	}
	return roaring.New()
}

// WriteDeletes stores the set, sorted by location and position as Iceberg demands. It may name rows of the
// table's files, and of some that are not committed yet.
//
// Engines apply a delete file only within its own spec and partition, so each partition gets one.
func (t *Table) WriteDeletes(ctx context.Context, deletes Deletes, uncommitted ...File) (files []File, err error) {
	locations := deletes.Locations()
	partitions, err := t.partitionsOf(ctx, locations, uncommitted)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(locations, func(a, b string) int {
		return strings.Compare(partitions[a].Key, partitions[b].Key)
	})
	out := newRollingWriter(t, spec.EntryContentPosDeletes)
	defer func() {
		if err != nil {
			out.discard(ctx)
		}
	}()
	for i, location := range locations {
		// PyIceberg finds no partition equal to one with a NaN, but does find a delete file for just one data file.
		if within := partitions[location]; i == 0 || within.Key != out.partition.Key || within.HasNaN() {
			if err := out.roll(within); err != nil {
				return nil, err
			}
		}
		r := row.Row{}.Append([]byte(location)).Append(make([]byte, 8))
		for position := range roaring.Values(deletes.byFile[location]) {
			binary.BigEndian.PutUint64(r[len(r)-8:], uint64(position))
			if _, err := out.write(ctx, r); err != nil {
				return nil, err
			}
		}
	}
	return out.flush()
}

// partitionsOf returns the partitions of some data files. It reads the table's manifests only if it has to.
func (t *Table) partitionsOf(
	ctx context.Context, locations []string, uncommitted []File,
) (map[string]*layout.Partition, error) {
	partitions := make(map[string]*layout.Partition, len(locations))
	missing := len(locations)
	var only *layout.Partition
	if specs := t.Metadata.PartitionSpecs(); len(specs) == 1 && specs[0].NumFields() == 0 {
		only = layout.NewPartition(&specs[0], nil)
		missing = 0
	}
	for _, location := range locations {
		partitions[location] = only
	}
	search := func(files []File) {
		for _, file := range files {
			if found, wanted := partitions[file.Location()]; wanted && found == nil {
				partitions[file.Location()] = file.partition
				missing--
			}
		}
	}
	search(uncommitted)
	if missing == 0 {
		return partitions, nil
	}
	data, _, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	search(data)
	if missing > 0 {
		return nil, fmt.Errorf("rows of %d files are to be deleted that table %q does not have", missing, t.Name)
	}
	return partitions, nil
}
