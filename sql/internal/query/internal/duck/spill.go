package duck

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"serac/internal/pgerror"
	"serac/internal/task"
	"serac/internal/tempspace"
)

// spillWatch keeps DuckDB's temporary files within the budget. DuckDB itself knows only the whole of that, and the
// watch ends queries when replication, or another program on the disk, leaves them less than they hold.
type spillWatch struct {
	limited sync.Once
	running atomic.Bool
}

// watchSpill makes sure that the watch runs for as long as a client's query is open.
func (db *Database) watchSpill(budget *tempspace.Budget) {
	db.spill.limited.Do(func() {
		db.instance.spillBytes.Store(budget.LimitBytes())
		limit := fmt.Sprintf("SET GLOBAL max_temp_directory_size = '%dB'", budget.LimitBytes())
		if err := db.exec(context.Background(), limit); err != nil {
			slog.Warn("could not limit the temporary files of queries", "error", err)
		}
	})
	if db.spill.running.CompareAndSwap(false, true) {
		task.Go(func() { db.keepWatching(budget) })
	}
}

func (db *Database) keepWatching(budget *tempspace.Budget) {
	var err error
	defer func() {
		if err != nil {
			db.spill.running.Store(false)
			slog.Error("could not watch the temporary files of queries", "error", err)
		}
	}()
	defer pgerror.Recover(&err)
	var before int64
	for {
		time.Sleep(tempspace.Period)
		if db.admission.ifEmpty(func() { db.spill.running.Store(false) }) {
			return
		}
		usage := budget.Measure()
		largest := db.admission.charge(usage.EngineBytes - before)
		before = usage.EngineBytes
		if shortage := usage.Shortage(); shortage != nil && usage.EngineBytes > 0 && largest != nil {
			largest.stop(shortage)
		}
	}
}
