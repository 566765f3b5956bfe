package system

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"serac/replication"
	"serac/sql/internal/units"
)

// optionRows has Serac's own options, which pg_subscription has no columns for. A value is written as SET takes it.
func (c *Catalog) optionRows(sub replication.Summary) (records []record) {
	o := sub.Options
	values := map[string]string{
		"allow_generated_columns": strconv.FormatBool(o.AllowGenerated),
		"auto_refresh":            strconv.FormatBool(o.AutoRefresh),
		"change_log":              strconv.FormatBool(o.ChangeLog),
		"change_log_retention":    choose(o.ChangeLogRetention == 0, "none", units.FormatDuration(o.ChangeLogRetention)),
		"commit_interval":         units.FormatDuration(o.CommitInterval),
		"commit_size":             units.FormatBytes(o.CommitBytes),
		"create_tables_using":     choose(o.CreateTables, "iceberg", ""),
		"dropped_columns":         choose(o.KeepDropped, "keep", "drop"),
		"exclude_tables":          strings.Join(o.ExcludeTables, ", "),
		"full_row_identity":       strconv.FormatBool(o.FullRowIdentity),
		"include_tables":          strings.Join(o.IncludeTables, ", "),
		"keep_iceberg_data":       strconv.FormatBool(o.KeepNext),
		"overwrite_iceberg_data":  strconv.FormatBool(o.OverwriteNext),
		"schema_changes":          choose(o.StopAtChanges, "stop", "apply"),
		"target_schema":           o.TargetSchema,
		"unrepresentable_values":  choose(o.StopAtValues, "stop", "adjust"),
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		records = append(records, record{"subscription_name": sub.Name, "option_name": name, "option_value": orNull(values[name])})
	}
	return records
}
