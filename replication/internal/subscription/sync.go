package subscription

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"serac/internal/catalogdb"
	"serac/internal/pgerror"
	"serac/replication/source"
)

// Sync is a table's way to Ready: a copy, a comparison or a migration. From its first commit on, every session holds the
// table's changes for it, so that it never has to start again. It is stored as JSON.
type Sync struct {
	// ID names its pieces.
	ID string `json:"id"`
	// Source is the table as the stream describes it now. The replica's columns still follow Table.Source.
	Source source.Table `json:"source"`
	// From is the position from which the held changes account for all that happens to the source's rows.
	From source.Position `json:"from"`
	// Migration, unless it is nil, accounts for the rest. Otherwise all rows are in doubt.
	Migration *source.Migration `json:"migration,omitempty"`
	// Earlier are the migrations that came before Migration, and were not finished by then.
	Earlier []Step `json:"earlier,omitempty"`
	// Rewrote has the IDs of the columns that have probably changed.
	Rewrote []int `json:"rewrote,omitempty"`
	// Unsure is only for a Partial one. It has the IDs of the columns that have kept their type, and show a trace that a
	// rewrite of other columns leaves too. They join Rewrote if any row turns out to differ in more than those.
	Unsure []int `json:"unsure,omitempty"`
	// Partial is set if the replica must keep the rows that only it has. It then takes only the Migration, or the
	// columns of Rewrote.
	Partial bool `json:"partial,omitempty"`
}

// Step is one migration of a sync. It is stored as JSON.
type Step struct {
	source.Migration
	// At is the position of the review that has found it.
	At source.Position `json:"at"`
	// Until is where the held changes begin to show the next step.
	Until source.Position `json:"until"`
}

// Steps returns its migrations in their order.
func (s *Sync) Steps() []Step {
	if s.Migration == nil {
		return nil
	}
	return append(slices.Clone(s.Earlier), Step{Migration: *s.Migration, At: s.From, Until: s.From})
}

// FirstAt is From as it was before any later step.
func (s *Sync) FirstAt() source.Position {
	if len(s.Earlier) > 0 {
		return s.Earlier[0].At
	}
	return s.From
}

// Refilled returns the regions of all its migrations.
func (s *Sync) Refilled() (regions []source.Region) {
	for _, step := range s.Steps() {
		regions = append(regions, step.Refilled...)
	}
	return regions
}

// ErrPartialInDoubt stops a partial replica, since to make it equal to its source would lose rows.
func ErrPartialInDoubt(t Table, reason string) *pgerror.Error {
	return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "table %q is a partial replica, and needs a new copy",
		t.Target).WithDetail("%s", reason).
		WithHint("Save any rows that only the replica has, and run serac.resync for the table.")
}

// Verification is how a table's comparisons with its source stand. It is stored as JSON.
type Verification struct {
	// Differs is set if serac.verify has found a difference, and nothing has repaired it since.
	Differs bool `json:"differs,omitempty"`
	// VerifiedAt is when a comparison of all its rows with the source last ended, or zero.
	VerifiedAt time.Time `json:"verified_at,omitzero"`
	// CopiedAt is when its last copy was committed, or zero.
	CopiedAt time.Time `json:"copied_at,omitzero"`
	// RowsRepaired counts the keys that have differed in comparisons, and were put right.
	RowsRepaired int64 `json:"rows_repaired,omitempty"`
	// VerifyProblem is why the routine comparison has last failed, or nil. It stops nothing.
	VerifyProblem *pgerror.Error `json:"verify_problem,omitempty"`
	// Suspected is set after an event that may have changed its rows without a trace. It is compared at once.
	Suspected bool `json:"suspected,omitempty"`
	// Instance is that of the last link that has streamed it. Another may be a restored server.
	Instance string `json:"instance,omitempty"`
	// Unverified is what the routine comparison has left to do.
	Unverified Rest `json:"unverified,omitzero"`
}

// Rest is what a comparison has left of a table.
type Rest struct {
	// Range is "" before the first stretch, and after the last.
	Range source.Range `json:"range"`
	// TableRows is the source's guess.
	TableRows int64 `json:"table_rows"`
}

// Suspect has the whole table compared at once.
func (v *Verification) Suspect() {
	v.Suspected = true
	v.Unverified = Rest{}
}

// MarkVerified ends a comparison after which no row differs.
func (v *Verification) MarkVerified() {
	v.VerifiedAt = time.Now()
	v.Differs = false
	v.Suspected = false
	v.VerifyProblem = nil
	v.Unverified = Rest{}
}

// PieceKind tells what a piece of a sync is.
type PieceKind string

// A piece lists an object with held changes, or some chunks that a copy has saved.
const (
	HeldPiece   PieceKind = "held"
	ChunksPiece PieceKind = "chunks"
)

// Piece is something that a sync has stored in the warehouse.
type Piece struct {
	Sync   string
	Kind   PieceKind
	Number int
	// Body is JSON.
	Body []byte
}

// Pieces returns those of the subscription with the id, in the order of their numbers.
func (s Records) Pieces(ctx context.Context, id string) (pieces []Piece, err error) {
	err = catalogdb.Each(ctx, s.DB, func(rows *sql.Rows) error {
		var piece Piece
		err := rows.Scan(&piece.Sync, &piece.Kind, &piece.Number, &piece.Body)
		pieces = append(pieces, piece)
		return err
	}, `SELECT sync_id, kind, number, body FROM serac_sync_pieces WHERE subscription_id = $1 ORDER BY number`, id)
	return pieces, err
}

// SavePiece adds one to the subscription with the id.
func SavePiece(tx *sql.Tx, id string, piece Piece) error {
	_, err := tx.Exec(`INSERT INTO serac_sync_pieces (subscription_id, sync_id, kind, number, body)
		VALUES ($1, $2, $3, $4, $5)`, id, piece.Sync, piece.Kind, piece.Number, string(piece.Body))
	return err
}

// DeleteChunks forgets a sync's saved chunks, from a number on.
func (s Records) DeleteChunks(ctx context.Context, id, sync string, from int) error {
	return catalogdb.Exec(ctx, s.DB, `DELETE FROM serac_sync_pieces
		WHERE subscription_id = $1 AND sync_id = $2 AND kind = $3 AND number >= $4`, id, sync, ChunksPiece, from)
}

// HeldFolder has the objects with a sync's held changes.
func (s *Storage) HeldFolder(id, sync string) string { return s.syncsFolder(id) + "/" + sync }

func (s *Storage) syncsFolder(id string) string {
	return s.Catalog.Warehouse.Location("serac.subscriptions/" + id + ".held")
}

// DeleteSync deletes the held changes of a sync that has ended, and forgets its pieces. A sweep finds the files of
// chunks that no commit has taken.
func (s *Storage) DeleteSync(ctx context.Context, id, sync string) error {
	if err := s.Catalog.Warehouse.DeleteFolder(ctx, s.HeldFolder(id, sync)); err != nil {
		return err
	}
	return catalogdb.Exec(ctx, s.Records.DB,
		`DELETE FROM serac_sync_pieces WHERE subscription_id = $1 AND sync_id = $2`, id, sync)
}

// DeleteFiles deletes what a dropped subscription had in the warehouse beside its tables.
func (s *Storage) DeleteFiles(ctx context.Context, id string) error {
	if err := s.Catalog.Warehouse.DeleteFolder(ctx, s.syncsFolder(id)); err != nil {
		return err
	}
	return s.Catalog.Warehouse.Delete(ctx, s.PositionFile(id))
}
