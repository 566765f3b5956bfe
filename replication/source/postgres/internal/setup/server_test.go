package setup

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/slot"
)

func TestServerFindings(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Server)
		// fixes has a pattern for the fix of each object that must be found.
		fixes map[string]string
	}{
		"sound": {
			func(*Server) {},
			nil,
		},
		"replica level": {
			func(s *Server) { s.WALLevel = "replica" },
			map[string]string{"wal_level": "^ALTER SYSTEM SET wal_level = logical;"},
		},
		"19 raises it": {
			func(s *Server) {
				s.WALLevel = "replica"
				s.EffectiveWALLevel = "replica"
			},
			nil,
		},
		"19 has raised": {
			func(s *Server) {
				s.WALLevel = "replica"
				s.EffectiveWALLevel = "logical"
				s.Standby = true
			},
			nil,
		},
		"19 at minimal": {
			func(s *Server) {
				s.WALLevel = "minimal"
				s.EffectiveWALLevel = "minimal"
			},
			map[string]string{"wal_level": "^ALTER"},
		},
		"19 as standby": {
			func(s *Server) {
				s.EffectiveWALLevel = "replica"
				s.Standby = true
			},
			map[string]string{"wal_level": "^-- .* primary"},
		},
		"old standby": {
			func(s *Server) {
				s.Major = 15
				s.Standby = true
			},
			map[string]string{"standby": "^-- "},
		},
		"no feedback": {
			func(s *Server) {
				s.Standby = true
				s.StandbyFeedback = false
			},
			map[string]string{"hot_standby_feedback": "^-- "},
		},
		"with standbys": {
			func(s *Server) {
				s.UsedSenders = 9
				s.HasStandbys = true
			},
			map[string]string{"max_wal_senders": "^-- .* standby first"},
		},
		"others' slots": {
			func(s *Server) {
				s.KeepSize = "-1"
				s.OtherSlots = 1
			},
			map[string]string{"max_slot_wal_keep_size": "^-- "},
		},
		"slot is taken": {
			func(s *Server) { s.ownSlot = &slot.State{Usable: true} },
			map[string]string{"": "^-- Choose another"},
		},
		"senders at minimal": {
			func(s *Server) {
				s.WALLevel = "minimal"
				s.Senders = 0
			},
			map[string]string{
				"wal_level":       "^ALTER",
				"max_wal_senders": "^ALTER SYSTEM SET wal_level = logical; ALTER SYSTEM SET max_wal_senders",
			},
		},
		"RDS": {
			func(s *Server) {
				s.WALLevel = "replica"
				s.MayReplicate = false
				s.KeepSize = "-1"
				s.hosting = recognizeHosting([]string{"rds_superuser"}, nil)
			},
			map[string]string{
				"wal_level":              "^-- Set rds.logical_replication = 1",
				"reader":                 `^GRANT rds_replication TO "reader";$`,
				"max_slot_wal_keep_size": "^-- ",
			},
		},
		"Cloud SQL": {
			func(s *Server) {
				s.WALLevel = "replica"
				s.hosting = recognizeHosting(nil, map[string]string{"cloudsql.logical_decoding": "off"})
			},
			map[string]string{"wal_level": "^-- Set cloudsql.logical_decoding = on"},
		},
		"ALTER SYSTEM is off": {
			func(s *Server) {
				s.Slots = 1
				s.hosting = recognizeHosting(nil, map[string]string{"allow_alter_system": "off"})
			},
			map[string]string{"max_replication_slots": "^-- Set max_replication_slots = 4"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			state := Server{
				Server:          client.Server{Major: 18, Role: "reader"},
				WALLevel:        "logical",
				KeepSize:        "10GB",
				MayReplicate:    true,
				StandbyFeedback: true,
				Slots:           10,
				Senders:         10,
			}
			c.change(&state)
			findings := state.Findings(true)
			require.Len(t, findings, len(c.fixes))
			for _, finding := range findings {
				require.Contains(t, c.fixes, finding.Object)
				require.Regexp(t, c.fixes[finding.Object], finding.Fix)
			}
		})
	}
}

func TestSynchronousStandbyNames(t *testing.T) {
	for setting, matches := range map[string]bool{
		"": false, "*": true, "a, b": false, "a, Any": true, `FIRST 1 (a, "any")`: true, "ANY 2 (a, b)": false,
	} {
		require.Equal(t, matches, matchesStandby(setting, "any"), setting)
	}
}
