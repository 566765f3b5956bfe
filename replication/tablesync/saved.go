package tablesync

import (
	"context"
	"database/sql"
	"encoding/json"

	"serac/internal/catalogdb"
	"serac/replication/internal/replica"
	"serac/replication/internal/subscription"
	"serac/replication/source"
)

// savedChunks are the files of one stint. They are stored in the catalog as JSON.
type savedChunks struct {
	// From is that of the sync at the time. If that has moved on since, their rows are in doubt.
	From source.Position `json:"from"`
	// Position includes all that they have seen of the server's run Instance.
	Instance string          `json:"instance"`
	Position source.Position `json:"position"`
	// Fields has, for each field in the files, the ID of the source's column, or -1.
	Fields map[int]int `json:"fields"`
	// Rows and Adjusted are for Load.Restore.
	Rows     []byte `json:"rows"`
	Adjusted []byte `json:"adjusted,omitempty"`
	Count    int64  `json:"count"`
	// HasAdjustedTextKey is that of textKeys.
	HasAdjustedTextKey bool `json:"has_adjusted_text_key,omitempty"`
	// Left are the ranges that neither they nor the earlier ones have.
	Left         []source.Range `json:"left"`
	ExpectedRows int64          `json:"expected_rows"`
}

// trustedChunks returns the first few of some saved chunks, which a session at a checkpoint can go on from.
func trustedChunks(saved []savedChunks, t *replica.Table, instance string, checkpoint source.Position) []savedChunks {
	if len(saved) == 0 {
		return nil
	}
	fields := t.Mapping().SourceIDs(t.Source)
	for i, chunks := range saved {
		// A server that has restarted may have lost commits that the chunks have seen, unless the stream has too.
		mayHaveLostCommits := chunks.Instance != instance && chunks.Position > checkpoint
		if mayHaveLostCommits || disagree(chunks.Fields, fields) {
			return saved[:i]
		}
	}
	return saved
}

// disagree reports whether a field has another of the source's columns in one map than in the other, or the reverse.
// That can happen, since new fields are not committed until the copy is.
func disagree(before, now map[int]int) bool {
	fieldOf := map[int]int{}
	for field, column := range before {
		fieldOf[column] = field
	}
	for field, column := range now {
		earlierColumn, hadField := before[field]
		earlierField, hadColumn := fieldOf[column]
		if column >= 0 && (hadField && earlierColumn != column || hadColumn && earlierField != field) {
			return true
		}
	}
	return false
}

func (c *chunkCopy) restore(ctx context.Context) error {
	for _, chunks := range c.saved {
		c.readRows.Add(chunks.Count)
		if chunks.HasAdjustedTextKey {
			c.textKeys.anyAdjusted.Store(true)
		}
		if err := c.into.rows.Restore(ctx, chunks.Rows); err != nil {
			return err
		}
		if chunks.Adjusted == nil {
			continue
		}
		adjusted, err := c.into.needAdjusted(ctx)
		if err != nil {
			return err
		}
		if err := adjusted.Restore(ctx, chunks.Adjusted); err != nil {
			return err
		}
	}
	return nil
}

// save makes a stint durable.
func (c *chunkCopy) save(ctx context.Context, s stint) (err error) {
	chunks := savedChunks{
		From:         c.sync.From,
		Instance:     c.instance,
		Fields:       c.template.Mapping.SourceIDs(c.template.Source),
		Count:        s.writer.count,
		ExpectedRows: c.expectedRows,
	}
	chunks.HasAdjustedTextKey = c.textKeys.anyAdjusted.Load()
	if chunks.Rows, chunks.Adjusted, err = s.writer.save(ctx); err != nil {
		return err
	}
	// This takes no turn: to wait for the end of another stint would double what a fault costs.
	err = c.source.Watch(ctx, func(ctx context.Context) (err error) {
		chunks.Position, err = c.source.Reader.Position(ctx)
		return err
	})
	if err != nil {
		return err
	}

	c.saving.Lock()
	defer c.saving.Unlock()
	chunks.Left = c.queue.LeftAfter(s.chunks)
	piece := subscription.Piece{Sync: c.sync.ID, Kind: subscription.ChunksPiece, Number: len(c.saved)}
	if piece.Body, err = json.Marshal(chunks); err != nil {
		return err
	}
	c.hasSaved = true
	err = catalogdb.Transact(ctx, c.storage.Records.DB, func(tx *sql.Tx) error {
		return subscription.SavePiece(tx, c.subscription, piece)
	})
	if err != nil {
		return err
	}
	c.queue.Done(s.chunks...)
	c.saved = append(c.saved, chunks)
	return nil
}
