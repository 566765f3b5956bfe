package postgres

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// place is one way in which a publication covers a table.
type place struct {
	Publication string `json:"publication"`
	// Through names the catalog rows that put the table there. They are new after it has left and come back.
	Through string `json:"through"`
	// Inherited is set if they name a partitioned table above it.
	Inherited bool `json:"inherited,omitempty"`
	// Version is that of the publication's own row, which changes with its options and its owner.
	Version string `json:"version"`
	Owner   uint32 `json:"owner"`
	// Actions has the first letters of the operations that are published.
	Actions   string `json:"actions"`
	ViaRoot   bool   `json:"via_root,omitempty"`
	Generated bool   `json:"generated,omitempty"`
	// Entry is the table's own row in pg_publication_rel, which has its Columns and the tree of its Filter.
	Entry   uint32 `json:"entry,omitempty"`
	Columns []int  `json:"columns,omitempty"`
	Filter  string `json:"filter,omitempty"`
}

type places []place

const allActions = "iudt"

// settlePlaces narrows the places that the catalogs give to those that count.
func (r *relation) settlePlaces() {
	r.memberOf = r.memberships()
	r.Covered = len(r.Places) > 0 && !r.Places.underPublishedRoot()
	r.Places = r.effectivePlaces()
}

func (all places) underPublishedRoot() bool {
	return all.any(func(p place) bool { return p.ViaRoot && p.Inherited })
}

// effectivePlaces returns those through which changes arrive under the table's own name.
func (r relation) effectivePlaces() places {
	if !r.Logged || r.Places.underPublishedRoot() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Places), func(p place) bool {
		// A partition's own entry has the say over that of its parent.
		overridden := p.Inherited && strings.HasPrefix(p.Through, "table ") && r.Places.any(func(own place) bool { return own.Publication == p.Publication && own.Entry != 0 })
		return r.Partitioned && !p.ViaRoot || overridden
	})
}

func (all places) any(test func(place) bool) bool { return slices.ContainsFunc(all, test) }

func (all places) publishing(action rune) places {
	return slices.DeleteFunc(slices.Clone(all), func(p place) bool { return !strings.ContainsRune(p.Actions, action) })
}

func (all places) publishes(action rune) bool { return len(all.publishing(action)) > 0 }

// unfiltered reports whether all rows are published.
func (all places) unfiltered() bool { return all.any(func(p place) bool { return p.Filter == "" }) }

var (
	filterLocation = regexp.MustCompile(` :location -?\d+`)
	filterColumn   = regexp.MustCompile(`:varattno (\d+)`)
)

// rows spells which rows are published, so that two sets of places can be compared.
func (all places) rows() string {
	if all.unfiltered() {
		return "all"
	}
	var filters []string
	for _, p := range all {
		filters = append(filters, filterLocation.ReplaceAllString(p.Filter, ""))
	}
	slices.Sort(filters)
	return strings.Join(slices.Compact(filters), " or ")
}

// isPartial reports whether some change to a row that the copy takes would be withheld.
func (all places) isPartial() bool {
	return !all.publishes('t') || strings.ContainsFunc(allActions[:3], func(action rune) bool { return all.publishing(action).rows() != all.rows() })
}

// filters reports whether a row filter reads an attribute.
func (all places) filters(number int) bool {
	return !all.unfiltered() && all.any(func(p place) bool {
		return slices.ContainsFunc(filterColumn.FindAllStringSubmatch(p.Filter, -1), func(match []string) bool { return match[1] == strconv.Itoa(number) })
	})
}

// difference says how the rows that arrive may differ from those that the replica was built from.
func (all places) difference(now places) string {
	lasting := slices.DeleteFunc(slices.Clone(now), func(p place) bool {
		return !all.any(func(before place) bool {
			// A new version is harmless only if something explains it: the options may have been changed and changed back.
			explained := before.Version == p.Version || before.Owner != p.Owner || before.Actions != p.Actions && (all.isPartial() || now.isPartial())
			return before.Publication == p.Publication && before.Through == p.Through && explained
		})
	})
	if lasting.rows() != all.rows() || lasting.rows() != now.rows() || lasting.isPartial() && !now.isPartial() && !all.isPartial() {
		return "Its place in the publications, or their options, changed."
	}
	return ""
}

// published returns the attributes that the first place lets through.
func (r relation) published() []attribute {
	if len(r.Places) == 0 {
		return r.Attributes
	}
	return r.publishedBy(r.Places[0])
}

func (r relation) publishedBy(p place) []attribute {
	return slices.DeleteFunc(slices.Clone(r.Attributes), func(a attribute) bool {
		if len(p.Columns) > 0 {
			return !slices.Contains(p.Columns, a.Number)
		}
		return a.Generated != "" && (a.Generated != "s" || !p.Generated)
	})
}
