package fold

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"serac/iceberg"
	"serac/internal/row"
	"serac/replication/destination"
)

// savedPrefix names the format of what RowWriter.Save returns. A savedRows follows as JSON, in zlib, in base64.
const savedPrefix = "1:"

// savedRows describes the files of one writer. It is stored in the catalog, so fields can only be added.
type savedRows struct {
	Columns []savedColumn `json:"columns"`
	iceberg.SavedFiles
}

// savedColumn is a column as some files have it.
type savedColumn struct {
	Name      string   `json:"name"`
	Type      row.Type `json:"type"`
	FieldID   int      `json:"id"`
	NestedIDs []int    `json:"nested_ids,omitempty"`
	// LastingID is from LoadConfig.LastingIDs, or else the field id.
	LastingID int `json:"lasting_id"`
}

func (s savedRows) encode() ([]byte, error) {
	var packed bytes.Buffer
	compressor := zlib.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(compressor).Encode(s), compressor.Close()); err != nil {
		return nil, err
	}
	return base64.StdEncoding.AppendEncode([]byte(savedPrefix), packed.Bytes()), nil
}

func decodeSaved(encoded []byte) (saved savedRows, _ error) {
	text, isKnown := bytes.CutPrefix(encoded, []byte(savedPrefix))
	if !isKnown {
		return saved, errors.New("its format is unknown")
	}
	packed, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(text)))
	if err != nil {
		return saved, err
	}
	plain, err := io.ReadAll(packed)
	if err != nil {
		return saved, err
	}
	err = json.Unmarshal(plain, &saved)
	return saved, err
}

// Save implements destination.RowWriter.
func (w loadWriter) Save(context.Context) ([]byte, error) {
	l := w.load
	files, err := w.writer.Flush()
	if err != nil {
		return nil, err
	}
	encoded, err := savedRows{Columns: l.columns(), SavedFiles: l.fileTable.Describe(files)}.encode()
	if err != nil {
		return nil, err
	}
	l.forgetWriter(w.writer)
	l.addSaved(files, files)
	return encoded, nil
}

// addSaved notes some files that the catalog may list. Their rows join the load in the given data files.
func (l *Load) addSaved(saved, data []iceberg.File) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.saved = append(l.saved, saved...)
	l.files = append(l.files, data...)
}

// Restore implements destination.Load.
func (l *Load) Restore(ctx context.Context, encoded []byte) error {
	saved, err := decodeSaved(encoded)
	if err != nil {
		return l.lost(fmt.Errorf("their record cannot be read: %w", err))
	}
	if len(saved.Files) == 0 {
		return nil
	}
	read, err := l.config.match(l.fileTable, saved.Columns)
	if err != nil {
		return l.lost(err)
	}
	var written []row.Column
	for _, c := range saved.Columns {
		written = append(written, row.Column{Name: c.Name, Type: c.Type, FieldID: c.FieldID})
	}
	files, err := l.fileTable.Restore(ctx, saved.SavedFiles, written)
	switch {
	case errors.Is(err, iceberg.ErrUnusable):
		return l.lost(err)
	case err != nil:
		return err
	case slices.Equal(read, l.fileTable.Columns):
		l.addSaved(files, files)
		return nil
	default:
		l.addSaved(files, nil)
		return l.renumber(ctx, files, read)
	}
}

// checkSaved finds out if another program has taken a file for an orphan, since a copy may take days.
func (l *Load) checkSaved(ctx context.Context) error {
	err := l.fileTable.CheckPresent(ctx, l.saved)
	if errors.Is(err, iceberg.ErrUnusable) {
		return l.lost(err)
	}
	return err
}

func (l *Load) lost(cause error) error {
	return fmt.Errorf("table %q: %w: %w", l.fileTable.Name, destination.ErrLoadLost, cause)
}

// renumber writes the rows of some files again, since the table's columns have other field ids now.
func (l *Load) renumber(ctx context.Context, files []iceberg.File, read []row.Column) error {
	to := l.NewWriter()
	write := func(_ string, _ uint32, r row.Row) error { return to.Write(ctx, r) }
	if err := l.fileTable.Reader().ScanFiles(ctx, files, iceberg.Deletes{}, read, write); err != nil {
		to.Discard(ctx)
		return err
	}
	return to.Close()
}

func (l *Load) columns() (columns []savedColumn) {
	for i, c := range l.fileTable.Columns {
		columns = append(columns, savedColumn{
			Name: c.Name, Type: c.Type, FieldID: c.FieldID, NestedIDs: c.NestedIDs.List(),
			LastingID: l.config.lastingID(l.fileTable, i),
		})
	}
	return columns
}

func (c LoadConfig) lastingID(table *iceberg.Table, column int) int {
	if c.LastingIDs == nil {
		return table.Columns[column].FieldID
	}
	return c.LastingIDs[column]
}

// noField is the id of no field, so a column with it reads as NULL.
const noField = -1

// match returns a table's columns with the field ids that they have in some files, or why the files do not suit it.
//
// The files may have been written for columns that never committed, whose ids have gone to others since, or still can.
func (c LoadConfig) match(table *iceberg.Table, written []savedColumn) ([]row.Column, error) {
	for _, was := range written {
		if c.BecomesTable && was.FieldID > table.Metadata.LastColumnID() {
			return nil, fmt.Errorf("they have column %q, which the table never got", was.Name)
		}
	}
	read := slices.Clone(table.Columns)
	for i, column := range table.Columns {
		id := c.lastingID(table, i)
		at := slices.IndexFunc(written, func(was savedColumn) bool { return was.LastingID == id })
		if at < 0 {
			usesID := func(was savedColumn) bool {
				return was.FieldID == column.FieldID || slices.Contains(was.NestedIDs, column.FieldID)
			}
			switch isUsed := slices.ContainsFunc(written, usesID); {
			case column.Identifier:
				return nil, fmt.Errorf("they lack column %q, which is required", column.Name)
			case isUsed && c.BecomesTable:
				return nil, fmt.Errorf("they have another field under the id of column %q", column.Name)
			case isUsed:
				read[i].FieldID = noField
			}
			continue
		}
		if err := written[at].checkBecomes(table, column); err != nil {
			return nil, err
		}
		if !c.BecomesTable {
			read[i].FieldID = written[at].FieldID
			read[i].NestedIDs = row.NewFieldIDs(written[at].NestedIDs...)
		} else if !slices.Equal(written[at].NestedIDs, column.NestedIDs.List()) {
			return nil, fmt.Errorf("they have other fields inside column %q", column.Name)
		}
	}
	return read, nil
}

func (was savedColumn) checkBecomes(table *iceberg.Table, now row.Column) error {
	if was.Name != now.Name && !slices.Contains(table.FieldNames(now.FieldID), was.Name) {
		return fmt.Errorf("they have column %q under the id of %q", was.Name, now.Name)
	}
	if !readsAs(was.Type, now.Type) {
		return fmt.Errorf("they have column %q as %s, and not as %s", now.Name, was.Type, now.Type)
	}
	return nil
}

// readsAs reports whether two types are the same but for promotions, at any depth.
func readsAs(was, now row.Type) bool {
	if !was.IsNested() || was.Kind != now.Kind {
		return was == now || was.PromotesTo(now)
	}
	return slices.EqualFunc(was.Fields(), now.Fields(), func(a, b row.Field) bool {
		return a.Name == b.Name && readsAs(a.Type, b.Type)
	})
}
