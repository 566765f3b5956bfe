package fingerprint

import (
	"cmp"
	"slices"
)

// Suspicion is an event that leaves the same trace as harmless work, and may yet have changed rows unseen.
type Suspicion struct {
	// Event is a sentence, or "".
	Event string
	// Alone is set if nothing else has changed.
	Alone bool
	// ClearedBy is a transaction whose TRUNCATE in the stream would prove the event harmless, or 0.
	ClearedBy uint32
}

func suspect(before, now *Table, renames map[uint32]Renames, partitions partitionChanges) Suspicion {
	event := cmp.Or(before.Suspicion, suspectRoutes(before, now), suspectLabels(before, now, renames),
		suspectColumns(before, now), suspectWriters(before, now))
	// Without a TOAST table, nothing tells one new file from another.
	hasUnknownFile := before.File != now.File && now.Toast == 0
	switch {
	case event != "":
		return Suspicion{Event: event}
	case partitions.mayHideLoad:
		return Suspicion{Event: "Its partitions have new files, as after a time as UNLOGGED."}
	case hasUnknownFile && !now.Routes.ListByName():
		return Suspicion{Event: "It has a new file, as after a time as UNLOGGED."}
	case hasUnknownFile:
		return Suspicion{Event: "It has a new file, as after pg_repack.", ClearedBy: now.Version}
	default:
		return Suspicion{}
	}
}

func suspectRoutes(before, now *Table) string {
	if !before.Routes.SurelyContinueAs(now.Routes) {
		return "Its publication was altered, and may have withheld changes for a while."
	}
	return ""
}

func suspectWriters(before, now *Table) string {
	if len(now.OpenWriters) < len(before.OpenWriters) {
		return "A transaction has ended that may have written to it before it was published."
	}
	return ""
}

func suspectLabels(before, now *Table, renames map[uint32]Renames) string {
	for _, of := range renames {
		if !of.Alone {
			return "Several labels of an enum changed, and one may have had another's name for a while."
		}
	}
	// The stream sees the labels of a plain column, but not those inside a larger value.
	for enum, labels := range now.Enums {
		if old, used := before.Enums[enum]; used && len(labels) > len(old) && now.nests(enum) {
			return "An enum inside one of its values has a new label, which may have had another name."
		}
	}
	return ""
}

// suspectColumns finds a new column that only its name tells from a dropped one, in the stream's older changes.
func suspectColumns(before, now *Table) string {
	added := now.ColumnsNotIn(before)
	dropped := before.ColumnsNotIn(now)
	oneCameAndWent := before.LastNumber > 0 && now.LastNumber-before.LastNumber > len(added)
	for _, c := range added {
		if oneCameAndWent || slices.ContainsFunc(dropped, func(old Column) bool { return old.Type == c.Type }) {
			return "A column was dropped and another added, and one may have had the other's name for a while."
		}
	}
	return ""
}
