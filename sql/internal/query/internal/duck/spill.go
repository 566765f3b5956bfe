package duck

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"serac/internal/task"

	"serac/internal/pgerror"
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
		culprit := db.admission.charge(usage.EngineBytes - before)
		before = usage.EngineBytes
		if shortage := usage.Shortage(); shortage != nil && usage.EngineBytes > 0 && culprit != nil {
			culprit.stop(shortage)
		}
	}
}

// ifEmpty calls then if no query is open, before another can start.
func (a *admission) ifEmpty(then func()) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.open) == 0 {
		then()
	}
	return len(a.open) == 0
}

// charge shares out new temporary bytes among the queries that have just been at work, since DuckDB does not tell whose
// they are. It returns the open query with the most, or nil if none has any.
func (a *admission) charge(grownBytes int64) (most *turn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var working []*turn
	for t := range a.open {
		if t.idleFor() < 2*tempspace.Period {
			working = append(working, t)
		}
	}
	for _, t := range working {
		t.spilledBytes += max(0, grownBytes) / int64(len(working))
	}
	for t := range a.open {
		if t.spilledBytes > 0 && (most == nil || t.spilledBytes > most.spilledBytes) {
			most = t
		}
	}
	return most
}
