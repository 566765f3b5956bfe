package review

import (
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/history"
)

// suspicion words an event that may have changed a table's rows without a trace in the log, or returns "". Each is
// a difference between the two fingerprints, and so is gone once the new one has been stored.
func suspicion(h *history.History, now *catalog.Fingerprint) string {
	was := h.Before
	switch {
	case was.Server != "" && was.Server != now.Server:
		return "The publisher is another server than before, and may have other rows."
	case was.Server != "" && was.Started != now.Started:
		return "The publisher has restarted. A crash, a restore of its files, " +
			"or a time without the binary log may have changed its rows."
	case was.Created != "" && was.Created != now.Created && !h.Mentioned:
		return "It was created anew or altered with the binary log turned off, as when a dump is restored."
	case h.HasUnloggedPartitions(now):
		return "Its partitions were changed with the binary log turned off."
	default:
		return ""
	}
}
