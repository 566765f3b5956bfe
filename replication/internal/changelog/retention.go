package changelog

import (
	"time"

	"serac/iceberg"
	"serac/iceberg/layout"
	"serac/internal/pgerror"
	"serac/internal/row"
)

// horizonAt is the start of the oldest day, in UTC, that has an instant within the retention.
func horizonAt(now time.Time, retention time.Duration) time.Time {
	return now.Add(-retention).Truncate(24 * time.Hour)
}

// CheckPartitioning refuses a partitioning that lets days share a file.
// Those would outlast the retention, with gaps between them.
func CheckPartitioning(log iceberg.Name, fields layout.Fields) error {
	for _, field := range fields {
		if field.Column == timeColumn && (field.Transform == layout.Day || field.Transform == layout.Hour) {
			return nil
		}
	}
	return pgerror.New(pgerror.ObjectInUse, "change log %q must stay partitioned by day", log).
		WithDetail("change_log_retention drops whole files.").
		WithHint("Keep day(%s) or hour(%[1]s) among the terms.", timeColumn)
}

// split separates the files that have only changes from before the horizon.
func split(log *iceberg.Table, files []iceberg.File, horizon time.Time) (kept, expired []iceberg.File) {
	column := log.Columns[row.IndexOf(log.Columns, timeColumn)]
	for _, file := range files {
		_, high := file.Bounds(column)
		if latest, known := high.(int64); known && latest < horizon.UnixMicro() {
			expired = append(expired, file)
		} else {
			kept = append(kept, file)
		}
	}
	return kept, expired
}
