package apply

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"serac/iceberg"
	"serac/internal/catalogdb"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
)

func (s *Session) publish(ctx context.Context, position source.Position, changed []*table, changes []iceberg.Change, records []subscription.Table) error {
	id, checkpoint := s.Subscription.ID, source.Checkpoint{Origin: s.Link.Origin(position), Position: position}
	err := s.moveTables(ctx, changed, changes, func(tx *sql.Tx) error {
		if err := subscription.SaveTables(tx, id, records); err != nil {
			return err
		}
		return subscription.SaveCheckpoint(tx, id, checkpoint)
	})
	if err != nil {
		return err
	}
	content, err := json.Marshal(map[string]string{"subscription": s.Subscription.Name, "origin": checkpoint.Origin, "position": string(position)})
	if err != nil {
		return err
	}
	return s.Catalog.Warehouse.Write(ctx, subscription.PositionFile(s.Catalog.Warehouse, id), content)
}

// moveTables commits the changes to tables of both kinds in one transaction with whatever record does.
func (s *Session) moveTables(ctx context.Context, changed []*table, changes []iceberg.Change, record func(*sql.Tx) error) error {
	var inIceberg []iceberg.Change
	var heaps []target.Heap
	for i, t := range changed {
		if t.replica.Heap() == nil {
			inIceberg = append(inIceberg, changes[i])
			continue
		}
		next, err := t.replica.Heap().Stage(ctx, changes[i])
		if changes[i].Table.Discard(ctx, slices.Concat(changes[i].Data, changes[i].Deletes)); err != nil {
			return fmt.Errorf("table %q: %v", t.Target, err) //nolint:errorlint // a shortage in DuckDB passes, whatever its code
		}
		heaps = append(heaps, next)
	}
	prepared, err := s.Catalog.PrepareCommit(ctx, inIceberg)
	if err != nil {
		return err
	}
	defer prepared.Close()
	err = s.Host.Publish(heaps, func(also func(*sql.Tx) error) error {
		return catalogdb.Transact(ctx, s.Records.DB, func(tx *sql.Tx) error {
			if err := prepared.Record(tx); err != nil {
				return err
			}
			return errors.Join(record(tx), also(tx))
		})
	})
	if err != nil {
		return err
	}
	versions, err := prepared.Publish(ctx)
	for i := 0; i < len(changed) && err == nil; i++ {
		if replica := changed[i].replica; replica.Heap() == nil {
			replica.Committed(versions[0])
			versions = versions[1:]
		} else {
			err, heaps = replica.CommittedHeap(heaps[0]), heaps[1:]
		}
	}
	return err
}
