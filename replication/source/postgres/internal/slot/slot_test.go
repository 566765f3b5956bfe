package slot

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/wal"
)

func TestASlotIsOnlyOursWithEverySign(t *testing.T) {
	known := []*fingerprint.Table{{OID: 20000, Schema: "public", Name: "t", Version: 900}}
	for name, change := range map[string]func(*upgradeEvidence, *State){
		"":                 func(*upgradeEvidence, *State) {},
		"made by initdb":   func(e *upgradeEvidence, _ *State) { e.UpgradedBy = 550 },
		"other tables":     func(e *upgradeEvidence, _ *State) { e.Tables = map[uint32]string{20000: "public.other"} },
		"read by another":  func(e *upgradeEvidence, _ *State) { e.WasRead = true },
		"in use":           func(_ *upgradeEvidence, s *State) { s.Active = true },
		"another plugin's": func(_ *upgradeEvidence, s *State) { s.Usable = false },
		"in earlier WAL":   func(_ *upgradeEvidence, s *State) { s.Confirmed = "0/10" },
	} {
		evidence := upgradeEvidence{UpgradedBy: 1000, Tables: map[uint32]string{20000: "public.t"}}
		state := State{Confirmed: "0/5000", Usable: true}
		change(&evidence, &state)
		require.Equal(t, name == "", evidence.showsCarried(&state, wal.Position(0x4000), known), name)
	}
}

func TestASlotMustHaveAllAfterTheCheckpoint(t *testing.T) {
	check := func(state *State) error { return Slot("s").checkState(state, wal.Position(0x4000)) }
	require.NoError(t, check(&State{Usable: true, Confirmed: "0/4000"}))
	require.NoError(t, check(&State{Usable: true, Confirmed: "0/A"}))
	for cause, state := range map[string]*State{
		`slot "s" no longer exists`: nil,
		"no longer exists on":       {Usable: true},
		"has invalidated":           {Usable: true, Confirmed: "0/4000", Lost: true},
		"is ahead of the replica":   {Usable: true, Confirmed: "0/4001"},
	} {
		var gap *source.Gap
		require.ErrorAs(t, check(state), &gap, cause)
		require.ErrorContains(t, gap, cause)
	}
	var refusal *source.Refusal
	require.ErrorAs(t, check(&State{Confirmed: "0/4000"}), &refusal)
}
