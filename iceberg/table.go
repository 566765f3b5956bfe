package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"serac/iceberg/internal/external"
	"serac/internal/row"
)

const (
	// engineProperty is in a snapshot's summary.
	engineProperty, engineName = "engine-name", "serac"
	// lastWriteProperty is in a compaction's summary. It has Serac's entries of the last write's, as JSON.
	lastWriteProperty = "serac.last-write"
)

// Name names a table in the catalog.
type Name struct{ Namespace, Table string }

func (n Name) String() string { return n.Namespace + "." + n.Table }

// Compare orders names by namespace, and then by table.
func (n Name) Compare(other Name) int {
	return cmp.Or(cmp.Compare(n.Namespace, other.Namespace), cmp.Compare(n.Table, other.Table))
}

// Table is one version of a table. It never changes, and is safe for concurrent use.
type Table struct {
	Name    Name
	Columns []row.Column

	warehouse *Warehouse
	metadata  table.Metadata
	// metadataLocation is empty until the table is in the catalog.
	metadataLocation string
	// introduced are the files that this version has added to the one before, if it was made here.
	introduced []string

	mu        sync.Mutex
	manifests []manifest
	loaded    bool
}

// File is a data file or a file of position deletes.
type File struct {
	entry     spec.DataFile
	partition *partition
	// order is set for a file that was sorted here.
	order *table.SortOrder
}

// Location returns the file's URL.
func (f File) Location() string { return f.entry.FilePath() }

// Rows returns the number of rows in the file, deleted or not.
func (f File) Rows() int64 { return f.entry.Count() }

// Bytes returns the file's size.
func (f File) Bytes() int64 { return f.entry.FileSizeBytes() }

var unsafeInPaths = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

func folderName(name string) string { return unsafeInPaths.ReplaceAllString(name, "_") }

func folderSuffix(id uuid.UUID) string { return fmt.Sprintf("-%x", id[:6]) }

func (t *Table) ownsFolder() bool {
	id, _ := uuid.Parse(t.ID()) // no folder has the suffix of one that is damaged
	folder := strings.TrimRight(t.metadata.Location(), "/")
	// A catalog that names a folder after the table's UUID puts nothing else there.
	return strings.HasSuffix(folder, folderSuffix(id)) || t.Property(external.IDProperty) != "" && strings.HasSuffix(folder, t.metadata.TableUUID().String())
}

// NewTable prepares an empty table, which Catalog.Create then adds to the catalog.
func (w *Warehouse) NewTable(name Name, columns []row.Column) (*Table, error) {
	return w.NewTableWith(name, columns, Layout{})
}

// NewTableWith is NewTable for a table that is partitioned or sorted.
func (w *Warehouse) NewTableWith(name Name, columns []row.Column, layout Layout) (*Table, error) {
	id := uuid.New()
	folder := folderName(name.Namespace) + "/" + folderName(name.Table) + folderSuffix(id)
	columns = numberAfresh(columns)
	partitioning, order, err := layout.describe(columns, nil, spec.PartitionDataIDStart-1)
	if err != nil {
		return nil, err
	}
	schema := newSchema(0, columns)
	types, err := encodeTypes(schema, columns)
	if err != nil {
		return nil, err
	}
	// NewMetadata would number the fields again, in its own way.
	b, err := table.NewMetadataBuilder(2)
	if err == nil {
		err = errors.Join(b.SetUUID(id), b.SetLoc(w.Location(folder)), b.AddSchema(schema), b.SetCurrentSchemaID(external.LastAdded),
			b.AddSortOrder(&order), b.SetDefaultSortOrderID(external.LastAdded), b.AddPartitionSpec(&partitioning, true), b.SetDefaultSpecID(external.LastAdded),
			b.SetProperties(spec.Properties{typesProperty: types, "write.parquet.compression-codec": "zstd"}))
	}
	var metadata table.Metadata
	if err == nil {
		metadata, err = b.Build()
	}
	if err != nil {
		return nil, &TableError{name, err}
	}
	return w.newVersion(name, metadata, "")
}

func (w *Warehouse) newVersion(name Name, metadata table.Metadata, location string) (*Table, error) {
	columns, err := columnsOf(metadata.CurrentSchema(), metadata.Properties())
	if err != nil {
		return nil, &TableError{name, err}
	}
	return &Table{Name: name, Columns: columns, warehouse: w, metadata: metadata, metadataLocation: location}, nil
}

func (w *Warehouse) loadTable(ctx context.Context, name Name, location string) (*Table, error) {
	encoded, err := w.read(ctx, location)
	if err != nil {
		return nil, err
	}
	metadata, err := parseMetadata(encoded)
	if err != nil {
		return nil, damaged(location, err)
	}
	return w.newVersion(name, metadata, location)
}

// storeVersion writes the metadata file of the table's next version.
func (t *Table) storeVersion(ctx context.Context, metadata table.Metadata) (*Table, error) {
	encoded, err := json.Marshal(metadata)
	if err != nil {
		return nil, err
	}
	location := t.newLocation("metadata", fmt.Sprintf("%05d-", metadata.LastSequenceNumber()), metadataSuffix)
	if err := t.warehouse.Write(ctx, location, encoded); err != nil {
		return nil, err
	}
	next, err := t.warehouse.newVersion(t.Name, metadata, location)
	if err == nil {
		next.introduced = []string{location}
	}
	return next, err
}

// metadataUnlistedBy returns the old metadata files that the next version's log has no more room for.
func (t *Table) metadataUnlistedBy(next *Table) (locations []string) {
	listed := slices.Collect(next.metadata.PreviousFiles())
	for entry := range t.metadata.PreviousFiles() {
		if !slices.Contains(listed, entry) {
			locations = append(locations, entry.MetadataFile)
		}
	}
	return locations
}

func (t *Table) newLocation(folder, prefix, suffix string) string {
	return t.metadata.Location() + "/" + folder + "/" + prefix + uuid.NewString() + suffix
}

// ID tells the table from any other that has had its name.
func (t *Table) ID() string {
	return cmp.Or(t.Property(external.IDProperty), t.metadata.TableUUID().String())
}

// SnapshotID returns the current snapshot's id, or 0 before the first.
func (t *Table) SnapshotID() int64 {
	if snapshot := t.metadata.CurrentSnapshot(); snapshot != nil {
		return snapshot.SnapshotID
	}
	return 0
}

// Totals describe the current snapshot, as its summary does.
type Totals struct{ Rows, DeletedRows, Bytes, DataFiles, DeleteFiles int64 }

// Totals are zero before the first snapshot.
func (t *Table) Totals() Totals {
	snapshot := t.metadata.CurrentSnapshot()
	if snapshot == nil || snapshot.Summary == nil {
		return Totals{}
	}
	total := func(name string) int64 { return int64(snapshot.Summary.Properties.GetInt("total-"+name, 0)) }
	return Totals{total("records") - total("position-deletes"), total("position-deletes"), total("files-size"), total("data-files"), total("delete-files")}
}

// MetadataLocation is the URL of this version's metadata file.
func (t *Table) MetadataLocation() string { return t.metadataLocation }

// MetadataJSON is that file's content.
func (t *Table) MetadataJSON() (json.RawMessage, error) { return json.Marshal(t.metadata) }

// Property returns a property of the table, or "".
func (t *Table) Property(name string) string { return t.metadata.Properties()[name] }

// LastWrite returns the summary of the latest snapshot that changed rows; compactions do not. Once that has expired,
// its "serac." entries are left if Serac's own compaction came after it. It is nil if nothing is known.
func (t *Table) LastWrite() (summary map[string]string) {
	for snapshot := t.metadata.CurrentSnapshot(); snapshot != nil && snapshot.Summary != nil; {
		if snapshot.Summary.Operation != table.OpReplace {
			return snapshot.Summary.Properties
		}
		if carried := snapshot.Summary.Properties[lastWriteProperty]; carried != "" && summary == nil {
			_ = json.Unmarshal([]byte(carried), &summary) // what is damaged is not known
		}
		if snapshot.ParentSnapshotID == nil {
			break
		}
		snapshot = t.metadata.SnapshotByID(*snapshot.ParentSnapshotID)
	}
	return summary
}

// carryLastWrite adds lastWriteProperty to the summary of a compaction of this version.
func (t *Table) carryLastWrite(summary map[string]string) {
	own := maps.Clone(t.LastWrite())
	maps.DeleteFunc(own, func(name, _ string) bool { return !strings.HasPrefix(name, "serac.") })
	if len(own) > 0 {
		encoded, _ := json.Marshal(own) // strings always can be
		summary[lastWriteProperty] = string(encoded)
	}
}

// IsOurs reports whether Serac has made the current snapshot, and can make the next.
func (t *Table) IsOurs() bool {
	snapshot := t.metadata.CurrentSnapshot()
	return snapshot != nil && snapshot.Summary != nil && snapshot.Summary.Properties[engineProperty] == engineName && t.Writable() == nil
}

// Writable reports why Serac cannot write to a table that another engine made or altered.
func (t *Table) Writable() error {
	if t.metadata.Version() != formatVersion {
		return fmt.Errorf("it has format version %d", t.metadata.Version())
	}
	return t.checkSpecs()
}

// Files returns the data files and the files of position deletes of the current snapshot.
func (t *Table) Files(ctx context.Context) (data, deletes []File, err error) {
	manifests, err := t.loadManifests(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, m := range manifests {
		for _, live := range m.live {
			switch file := live.entry; {
			case file.FileFormat() != spec.ParquetFile || file.ContentType() == spec.EntryContentEqDeletes:
				return nil, nil, &TableError{t.Name, fmt.Errorf(
					"%s is not Parquet data or position deletes; rewrite the table with the engine that added it", file.FilePath())}
			case file.ContentType() == spec.EntryContentData:
				data = append(data, live.File)
			default:
				deletes = append(deletes, live.File)
			}
		}
	}
	return data, deletes, nil
}
