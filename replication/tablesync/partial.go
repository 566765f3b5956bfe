package tablesync

import (
	"context"

	"serac/internal/row"
	"serac/replication/destination"
	"serac/replication/source"
)

// applyPartially is the replica.ApplyFunc for a partial replica that is being compared. A comparison leaves the keys
// that change to the stream. So an update has to bring its row if that is in a refilled region, though nowhere else.
func (m *mender) applyPartially(ctx context.Context, changes []source.Change) (destination.Missed, error) {
	for len(changes) > 0 {
		isRefilled := m.isRefilled(changes[0])
		count := 1
		for count < len(changes) && m.isRefilled(changes[count]) == isRefilled {
			count++
		}
		apply := m.applyWithDoubts
		if isRefilled {
			apply = m.replay
		}
		if _, err := apply(ctx, changes[:count]); err != nil {
			return destination.Missed{}, err
		}
		changes = changes[count:]
	}
	return destination.Missed{}, nil
}

// applyWithDoubts notes the unchanged values that move to another key, where the comparison may not look for them.
func (m *mender) applyWithDoubts(ctx context.Context, changes []source.Change) (destination.Missed, error) {
	missed, err := m.Rows.Apply(ctx, changes)
	if err != nil {
		return missed, err
	}
	return missed, m.doubts.observe(changes, nil)
}

// isRefilled reports whether a change writes a row in the regions.
func (m *mender) isRefilled(change source.Change) bool {
	if len(m.regions) == 0 || change.Operation != source.Insert && change.Operation != source.Update {
		return false
	}
	columns := m.job.columns
	cells := change.New.Cells(nil)
	return columns.InRegions(m.regions)(func(column int) row.Cell { return cells[columns.Fed[column]] })
}
