package fingerprint

import (
	"fmt"
	"maps"
	"slices"

	"serac/replication/source/postgres/internal/catalog"
)

// Renames are those of the labels of one enum.
type Renames struct {
	// To has the present label for each former text.
	To map[string]RenamedLabel
	// Alone is set if just one label has changed or been added. No other can then have had its former text.
	Alone bool
}

// RenamedLabel is a label's present text, and the transaction that gave it that.
type RenamedLabel struct {
	Text    string
	Version uint32
}

// renamedLabels returns the renames by the OID of their enum, or a sentence on one that mapping cells cannot follow.
func renamedLabels(before, now *Table) (_ map[uint32]Renames, unmappable string) {
	var all map[uint32]Renames
	for _, enum := range slices.Sorted(maps.Keys(now.Enums)) {
		renames, reused := renamesBetween(before.Enums[enum], now.Enums[enum])
		if len(renames.To) == 0 {
			continue
		}
		if reused || now.nests(enum) || !now.hasUnicode && !renames.areASCII() {
			return nil, renames.sentence()
		}
		if all == nil {
			all = map[uint32]Renames{}
		}
		all[enum] = renames
	}
	return all, ""
}

// renamesBetween also reports whether a former text is in use again, so that a change in the stream may mean either.
func renamesBetween(before, now map[string]catalog.EnumLabel) (_ Renames, reused bool) {
	changed := map[uint32]RenamedLabel{}
	for text, label := range now {
		if before[text] != label {
			changed[label.OID] = RenamedLabel{Text: text, Version: label.Version}
		}
	}
	renames := Renames{To: map[string]RenamedLabel{}, Alone: len(changed) == 1}
	for text, old := range before {
		if now[text] == old {
			continue
		}
		renamed, exists := changed[old.OID]
		_, inUse := now[text]
		reused = reused || inUse || !exists
		renames.To[text] = renamed
	}
	return renames, reused
}

// RenamedOneLabel reports whether all that has happened to an enum until a later fingerprint is that.
func (t *Table) RenamedOneLabel(later *Table, enum uint32) bool {
	renames, _ := renamesBetween(t.Enums[enum], later.Enums[enum])
	return renames.Alone && len(renames.To) == 1
}

func (r Renames) sentence() string {
	return fmt.Sprintf("The enum label %q was renamed.", slices.Min(slices.Collect(maps.Keys(r.To))))
}

func (r Renames) areASCII() bool {
	for text, renamed := range r.To {
		if !isASCII(text + renamed.Text) {
			return false
		}
	}
	return true
}

// isASCII reports whether a text is the same in every encoding, and so needs no stand-in.
func isASCII(text string) bool {
	return !slices.ContainsFunc([]byte(text), func(b byte) bool { return b >= 0x80 })
}

// nests reports whether an enum's labels are inside the text of a larger value, such as a composite.
func (t *Table) nests(enum uint32) bool {
	return slices.ContainsFunc(t.Columns, func(c Column) bool {
		return !c.Resolved.Enum && slices.Contains(c.enums, enum)
	})
}

// labelsByColumn returns source.Migration's Labels.
func labelsByColumn(now *Table, renames map[uint32]Renames) map[int]map[string]string {
	if renames == nil {
		return nil
	}
	labels := map[int]map[string]string{}
	for _, c := range now.Columns {
		for text, renamed := range renames[c.Resolved.OID].To {
			if labels[c.Number] == nil {
				labels[c.Number] = map[string]string{}
			}
			labels[c.Number][text] = renamed.Text
		}
	}
	return labels
}
