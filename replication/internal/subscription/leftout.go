package subscription

import (
	"context"
	"encoding/json"
	"strings"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/replication/source"
)

// LeftOut is a published table that the subscription lacks, though its user has not excluded it.
type LeftOut struct {
	SourceSchema string `json:"source_schema"`
	SourceTable  string `json:"source_table"`
	// Target is the name that it would have.
	Target iceberg.Name  `json:"target"`
	Reason pgerror.Error `json:"reason"`
}

// NewLeftOut records why a subscription with some options lacks a table.
func NewLeftOut(options Options, from source.Table, reason *pgerror.Error) LeftOut {
	return LeftOut{SourceSchema: from.Schema, SourceTable: from.Name, Target: options.TargetOf(from), Reason: *reason}
}

// Warning tells a user of the table.
func (l LeftOut) Warning() *pgerror.Error {
	warning := pgerror.New(pgerror.GeneralWarning, "table %q has joined the publications, and is left out",
		l.SourceSchema+"."+l.SourceTable)
	warning.Detail = strings.TrimSpace(l.Reason.Message + ". " + l.Reason.Detail)
	warning.Hint = l.Reason.Hint
	return warning
}

// SaveLeftOut replaces a subscription's list of them.
func (s Records) SaveLeftOut(ctx context.Context, id string, tables []LeftOut) error {
	encoded, err := json.Marshal(tables)
	if err != nil {
		return err
	}
	return s.set(ctx, id, "left_out", string(encoded))
}
