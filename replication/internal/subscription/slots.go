package subscription

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"serac/internal/catalogdb"
	"serac/replication/source"
)

// SlotToDrop is written before a command makes or drops a slot, since no transaction spans the source and the catalog.
// Saving or deleting the subscription removes it. So one that outlasts its command says what a crash has left undone.
type SlotToDrop struct {
	// ID is that of the subscription, which exists if the command was a DROP.
	ID       string
	Settings Settings
	// Checkpoint tells the slot from any that was made later under its name.
	Checkpoint source.Checkpoint
	Noted      time.Time
}

// NoteSlotToDrop seals the record, which has the connection string.
func (s Records) NoteSlotToDrop(ctx context.Context, slot SlotToDrop) error {
	encoded, err := json.Marshal(slot)
	if err != nil {
		return err
	}
	return catalogdb.Exec(ctx, s.DB, `INSERT INTO serac_slots_to_drop VALUES ($1, $2)
		ON CONFLICT (subscription_id) DO UPDATE SET sealed_record = excluded.sealed_record`, slot.ID,
		s.Key.Seal(string(encoded), slot.ID))
}

const forgetSlot = `DELETE FROM serac_slots_to_drop WHERE subscription_id = $1`

// ForgetSlotToDrop deletes the record for the subscription with an id.
func (s Records) ForgetSlotToDrop(ctx context.Context, id string) error {
	return catalogdb.Exec(ctx, s.DB, forgetSlot, id)
}

// SlotsToDrop includes those of the commands that are running.
func (s Records) SlotsToDrop(ctx context.Context) (slots []SlotToDrop, err error) {
	err = catalogdb.Each(ctx, s.DB, func(rows *sql.Rows) error {
		var id string
		var sealed []byte
		if err := rows.Scan(&id, &sealed); err != nil {
			return err
		}
		encoded, err := s.Key.Open(sealed, id)
		if err != nil {
			return err
		}
		var slot SlotToDrop
		err = json.Unmarshal([]byte(encoded), &slot)
		slots = append(slots, slot)
		return err
	}, `SELECT subscription_id, sealed_record FROM serac_slots_to_drop`)
	return slots, err
}
