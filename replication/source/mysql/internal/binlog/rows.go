package binlog

import (
	"github.com/go-mysql-org/go-mysql/replication"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/wire"
)

// rowsFormat tells the types of rows events apart.
type rowsFormat struct {
	isRows    bool
	operation source.Operation
	// extended events have extra data after the post-header.
	extended   bool
	compressed bool
	// partial events may have a list of changes in place of a JSON value.
	partial bool
}

// rowsFormats has an entry for every type of event.
var rowsFormats = [256]rowsFormat{
	replication.WRITE_ROWS_EVENTv1:  {isRows: true, operation: source.Insert},
	replication.UPDATE_ROWS_EVENTv1: {isRows: true, operation: source.Update},
	replication.DELETE_ROWS_EVENTv1: {isRows: true, operation: source.Delete},

	replication.WRITE_ROWS_EVENTv2:        {isRows: true, operation: source.Insert, extended: true},
	replication.UPDATE_ROWS_EVENTv2:       {isRows: true, operation: source.Update, extended: true},
	replication.DELETE_ROWS_EVENTv2:       {isRows: true, operation: source.Delete, extended: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT: {isRows: true, operation: source.Update, extended: true, partial: true},

	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {isRows: true, operation: source.Insert, compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {isRows: true, operation: source.Update, compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {isRows: true, operation: source.Delete, compressed: true},
}

// Images are the rows of an event. An update has two images for each row, from before and after the change.
// An image starts with a bit for each column, which is set for a NULL.
type Images struct {
	Operation source.Operation
	Columns   int
	// Whole is set if they have all the values of all columns.
	Whole bool
	// Present has a bit for each column that an image has. PresentAfter is that for the second image of an update.
	Present, PresentAfter []byte
	// Patched is set if such an image starts with options, and may have a list of changes in place of a JSON value.
	Patched bool
	Data    []byte
}

// HidesCascades reports whether a rows event may have set off cascades in InnoDB, which logs none of their rows.
func (e *Event) HidesCascades() bool {
	const (
		noForeignKeyChecks = 1 << 1
		serverForeignKeys  = 1 << 4
	)
	flags := e.Body[tableIDBytes]
	return rowsFormats[e.Type].operation != source.Insert && flags&(noForeignKeyChecks|serverForeignKeys) == 0
}

// Images reads a rows event.
func (e *Event) Images() (Images, error) {
	format := rowsFormats[e.Type]
	in := wire.NewCursor(e.Body)
	in.Skip(postHeaderBytes)
	if format.extended {
		// The length counts its own two bytes. A smaller one wraps around, and fails.
		in.Skip(in.Uint(2) - 2)
	}
	columns := in.PackedUint()
	present := in.Bytes(bitmapBytes(columns))
	presentAfter := present
	if format.operation == source.Update {
		presentAfter = in.Bytes(bitmapBytes(columns))
	}
	if in.Failed() {
		return Images{}, damaged("an event of rows is cut short")
	}

	images := Images{
		Operation:    format.operation,
		Columns:      int(columns),
		Whole:        hasAll(present, columns) && hasAll(presentAfter, columns) && !format.partial,
		Present:      present,
		PresentAfter: presentAfter,
		Patched:      format.partial,
		Data:         in.Rest(),
	}
	if !format.compressed {
		return images, nil
	}
	var err error
	images.Data, err = inflate(images.Data)
	return images, err
}

// hasAll reports whether a bitmap has the bits of all columns.
func hasAll(bitmap []byte, columns uint64) bool {
	for i, present := range bitmap {
		wanted := byte(1<<min(columns-8*uint64(i), 8) - 1)
		if present&wanted != wanted {
			return false
		}
	}
	return true
}
