package postgres

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASlotIsOnlyOursWithEverySign(t *testing.T) {
	known := []*fingerprint{{OID: 20000, Schema: "public", Name: "t", Version: 900}}
	for name, change := range map[string]func(*heir, *slotState){
		"":                 func(*heir, *slotState) {},
		"made by initdb":   func(h *heir, _ *slotState) { h.UpgradedBy = 550 },
		"other tables":     func(h *heir, _ *slotState) { h.Tables = map[uint32]string{20000: "public.other"} },
		"read by another":  func(h *heir, _ *slotState) { h.WasRead = true },
		"in use":           func(_ *heir, s *slotState) { s.Active = true },
		"another plugin's": func(_ *heir, s *slotState) { s.Usable = false },
		"in earlier WAL":   func(_ *heir, s *slotState) { s.Confirmed = "0/10" },
	} {
		cluster := heir{UpgradedBy: 1000, Tables: map[uint32]string{20000: "public.t"}}
		slot := slotState{Confirmed: "0/5000", Usable: true}
		change(&cluster, &slot)
		require.Equal(t, name == "", cluster.hasCarried(&slot, positionOf(0x4000), known), name)
	}
}
