package sql

import (
	"context"

	"serac/replication/destination/heap"
	icebergdest "serac/replication/destination/iceberg"
	"serac/sql/internal/query"
	"serac/sql/internal/relations"
)

// chooseVersions has a statement follow serac.as_of, or else serac.live_reads.
func (e *executor) chooseVersions(scope *relations.Scope) {
	if moment, isSet := e.variables.Values.AsOf(); isSet {
		scope.ReadAsOf(moment)
	} else if e.variables.Values.LiveReads() {
		scope.Version = e.liveVersion
	}
}

func (e *executor) liveVersion(ctx context.Context, committed *relations.Relation) (*relations.Relation, error) {
	t := e.transaction
	if t.Live == nil {
		t.Live = e.database.config.Replication.Requests.NewLiveRead()
	}
	live, err := t.Live.Table(ctx, committed.Name)
	if live == nil {
		return committed, err
	}
	var pending *query.Pending
	if live.Overlay != nil {
		pending = &query.Pending{Overlay: live.Overlay, Columns: live.Version.Columns(), Hold: live.Hold}
	}
	if version, isHeap := live.Version.(heap.Version); isHeap {
		return committed.Uncommitted(nil, version.Stored.(*relations.Feed), pending)
	}
	return committed.Uncommitted(icebergdest.TableOf(live.Version), nil, pending)
}
