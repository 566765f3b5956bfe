package postgres

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestServerFindings(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*serverState)
		// fixes has a pattern for the fix of each object that must be found.
		fixes map[string]string
	}{
		"sound":         {func(*serverState) {}, nil},
		"replica level": {func(s *serverState) { s.WALLevel = "replica" }, map[string]string{"wal_level": "^ALTER SYSTEM SET wal_level = logical;"}},
		"19 raises it":  {func(s *serverState) { s.WALLevel, s.EffectiveWALLevel = "replica", "replica" }, nil},
		"19 has raised": {func(s *serverState) { s.WALLevel, s.EffectiveWALLevel, s.Standby = "replica", "logical", true }, nil},
		"19 at minimal": {func(s *serverState) { s.WALLevel, s.EffectiveWALLevel = "minimal", "minimal" }, map[string]string{"wal_level": "^ALTER"}},
		"19 as standby": {func(s *serverState) { s.EffectiveWALLevel, s.Standby = "replica", true }, map[string]string{"wal_level": "^-- .* primary"}},
		"old standby":   {func(s *serverState) { s.Major, s.Standby = 15, true }, map[string]string{"standby": "^-- "}},
		"no feedback":   {func(s *serverState) { s.Standby, s.StandbyFeedback = true, false }, map[string]string{"hot_standby_feedback": "^-- "}},
		"with standbys": {func(s *serverState) { s.UsedSenders, s.HasStandbys = 9, true }, map[string]string{"max_wal_senders": "^-- .* standby first"}},
		"others' slots": {func(s *serverState) { s.KeepSize, s.OtherSlots = "-1", 1 }, map[string]string{"max_slot_wal_keep_size": "^-- "}},
		"slot is taken": {func(s *serverState) { s.slot = &slotState{Usable: true} }, map[string]string{"": "^-- Choose another"}},
		"senders at minimal": {
			func(s *serverState) { s.WALLevel, s.Senders = "minimal", 0 },
			map[string]string{"wal_level": "^ALTER", "max_wal_senders": "^ALTER SYSTEM SET wal_level = logical; ALTER SYSTEM SET max_wal_senders"},
		},
		"RDS": {
			func(s *serverState) {
				s.WALLevel, s.MayReplicate, s.KeepSize = "replica", false, "-1"
				s.hosting = recognizeHosting([]string{"rds_superuser"}, nil)
			},
			map[string]string{"wal_level": "^-- Set rds.logical_replication = 1", "reader": `^GRANT rds_replication TO "reader";$`, "max_slot_wal_keep_size": "^-- "},
		},
		"Cloud SQL": {
			func(s *serverState) {
				s.WALLevel = "replica"
				s.hosting = recognizeHosting(nil, map[string]string{"cloudsql.logical_decoding": "off"})
			},
			map[string]string{"wal_level": "^-- Set cloudsql.logical_decoding = on"},
		},
		"ALTER SYSTEM is off": {
			func(s *serverState) {
				s.Slots = 1
				s.hosting = recognizeHosting(nil, map[string]string{"allow_alter_system": "off"})
			},
			map[string]string{"max_replication_slots": "^-- Set max_replication_slots = 4"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			state := serverState{
				server:   server{Major: 18, Role: "reader"},
				WALLevel: "logical", KeepSize: "10GB", MayReplicate: true, StandbyFeedback: true, Slots: 10, Senders: 10,
			}
			c.change(&state)
			findings := (&Publisher{}).inspectServer(state, true)
			require.Len(t, findings, len(c.fixes))
			for _, finding := range findings {
				require.Contains(t, c.fixes, finding.Object)
				require.Regexp(t, c.fixes[finding.Object], finding.Fix)
			}
		})
	}
}
