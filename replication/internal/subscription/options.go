package subscription

import (
	"cmp"
	"time"

	"serac/iceberg"
	"serac/replication/source"
)

// Options are the settings that outlast the command that made them. They are stored as JSON.
type Options struct {
	// Slot is empty after slot_name = NONE.
	Slot           string        `json:"slot_name"`
	Binary         bool          `json:"binary"`
	CreateTables   bool          `json:"create_iceberg_tables"`
	CommitInterval time.Duration `json:"commit_interval_ns"`
	CommitBytes    int64         `json:"commit_bytes"`
	TargetSchema   string        `json:"target_schema,omitempty"`
	// OverwriteNext and KeepNext are overwrite_iceberg_data and keep_iceberg_data, until the next refresh has used
	// them.
	OverwriteNext bool `json:"overwrite_next,omitempty"`
	KeepNext      bool `json:"keep_next,omitempty"`
	// LocalOnly is origin = none.
	LocalOnly        bool   `json:"local_only"`
	DisableOnError   bool   `json:"disable_on_error"`
	PasswordRequired bool   `json:"password_required"`
	RunAsOwner       bool   `json:"run_as_owner"`
	Failover         bool   `json:"failover"`
	Streaming        string `json:"streaming"`
	// StopAtChanges, KeepDropped and StopAtValues are the other values of schema_changes, dropped_columns and
	// unrepresentable_values.
	StopAtChanges   bool `json:"stop_at_changes,omitempty"`
	KeepDropped     bool `json:"keep_dropped,omitempty"`
	StopAtValues    bool `json:"stop_at_values,omitempty"`
	FullRowIdentity bool `json:"full_row_identity,omitempty"`
	AllowGenerated  bool `json:"allow_generated_columns,omitempty"`
	AutoRefresh     bool `json:"auto_refresh,omitempty"`
	// AwaitsRefresh holds off AutoRefresh after connect = false, since the first refresh has options of its own.
	AwaitsRefresh bool `json:"awaits_refresh,omitempty"`
	ChangeLog     bool `json:"change_log,omitempty"`
	// ChangeLogRetention is 0 to keep all days.
	ChangeLogRetention time.Duration `json:"change_log_retention_ns,omitempty"`
	// IncludeTables and ExcludeTables are patterns of database.table.
	IncludeTables []string `json:"include_tables,omitempty"`
	ExcludeTables []string `json:"exclude_tables,omitempty"`
	// These two are only shown.
	SynchronousCommit string `json:"synchronous_commit"`
	TwoPhase          bool   `json:"two_phase"`
}

// TargetOf returns the name that a source's table has in Serac.
func (o Options) TargetOf(from source.Table) iceberg.Name {
	return iceberg.Name{Namespace: cmp.Or(o.TargetSchema, from.Schema), Table: from.Name}
}
