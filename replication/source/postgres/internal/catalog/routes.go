package catalog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Route is one way in which a publication covers a table: by its name, its schema, an ancestor, or FOR ALL TABLES. It
// is part of a stored fingerprint.
type Route struct {
	Publication string `json:"publication"`
	// Through names the catalog rows that put the table there. They are new after it has left and come back.
	Through string `json:"through"`
	// Inherited is set if they name a partitioned table above it.
	Inherited bool `json:"inherited,omitempty"`
	// Version is the xmin of the publication's own row, which changes with its options and its owner.
	Version string `json:"version"`
	Owner   uint32 `json:"owner"`
	// Removals counts the rows that were ever deleted from pg_publication_rel, where FOR ALL TABLES can have an EXCEPT.
	// That is the only trace of an exception that has come and gone.
	Removals int64 `json:"removals,omitempty"`
	// Actions has the letter of each Action that is published.
	Actions   string `json:"actions"`
	ViaRoot   bool   `json:"via_root,omitempty"`
	Generated bool   `json:"generated,omitempty"`
	// Entry is the table's own row in pg_publication_rel, which has its Columns and the tree of its Filter.
	Entry   uint32 `json:"entry,omitempty"`
	Columns []int  `json:"columns,omitempty"`
	Filter  string `json:"filter,omitempty"`
}

// Action is an operation that a publication may send or withhold.
type Action rune

// The actions.
const (
	Insert   Action = 'i'
	Update   Action = 'u'
	Delete   Action = 'd'
	Truncate Action = 't'
)

// Routes are all those of one table. A change is sent if any of them lets it through.
type Routes []Route

func (all Routes) any(test func(Route) bool) bool { return slices.ContainsFunc(all, test) }

// leadToRoot reports whether the table's changes arrive under the name of an ancestor.
func (all Routes) leadToRoot() bool {
	return all.any(func(r Route) bool { return r.ViaRoot && r.Inherited })
}

func (all Routes) publishing(action Action) Routes {
	return slices.DeleteFunc(slices.Clone(all), func(r Route) bool {
		return !strings.ContainsRune(r.Actions, rune(action))
	})
}

// Publishes reports whether any route sends an action.
func (all Routes) Publishes(action Action) bool { return len(all.publishing(action)) > 0 }

// HasColumnList reports whether any route has a column list.
func (all Routes) HasColumnList() bool {
	return all.any(func(r Route) bool { return len(r.Columns) > 0 })
}

// HasRowFilter reports whether any route has a row filter.
func (all Routes) HasRowFilter() bool { return all.any(func(r Route) bool { return r.Filter != "" }) }

// SendAllRows reports whether any route has no row filter.
func (all Routes) SendAllRows() bool { return all.any(func(r Route) bool { return r.Filter == "" }) }

var (
	filterLocation = regexp.MustCompile(` :location -?\d+`)
	filterColumn   = regexp.MustCompile(`:varattno (\d+)`)
)

// SendSameRows reports whether two sets of routes have the same row filters.
func (all Routes) SendSameRows(other Routes) bool { return all.spellFilters() == other.spellFilters() }

func (all Routes) spellFilters() string {
	if all.SendAllRows() {
		return "all"
	}
	var filters []string
	for _, r := range all {
		filters = append(filters, filterLocation.ReplaceAllString(r.Filter, ""))
	}
	slices.Sort(filters)
	return strings.Join(slices.Compact(filters), " or ")
}

// ArePartial reports whether some change to a row that the copy takes would be withheld.
func (all Routes) ArePartial() bool {
	withholds := func(action Action) bool { return !all.publishing(action).SendSameRows(all) }
	return !all.Publishes(Truncate) || withholds(Insert) || withholds(Update) || withholds(Delete)
}

// FilterOn reports whether a row filter that counts reads an attribute.
func (all Routes) FilterOn(number int) bool {
	isAttribute := func(match []string) bool { return match[1] == strconv.Itoa(number) }
	return !all.SendAllRows() && all.any(func(r Route) bool {
		return slices.ContainsFunc(filterColumn.FindAllStringSubmatch(r.Filter, -1), isAttribute)
	})
}

// ListByName reports whether a publication names the table itself, which keeps it from being made UNLOGGED.
func (all Routes) ListByName() bool { return all.any(func(r Route) bool { return r.Entry != 0 }) }

// ContinueAs reports whether the same changes have been sent at every moment from these routes until later ones, as far
// as the catalogs show. Only the routes that have lasted all that time count.
func (all Routes) ContinueAs(now Routes) bool {
	return all.continueAs(now, func(before, now Route) bool {
		return before.Version == now.Version || before.Owner != now.Owner
	})
}

// SurelyContinueAs is ContinueAs without the routes that may hide an interruption, as behind a new owner.
func (all Routes) SurelyContinueAs(now Routes) bool {
	return all.continueAs(now, func(before, now Route) bool {
		return before.Version == now.Version && before.Removals == now.Removals
	})
}

func (all Routes) continueAs(now Routes, hasKeptOptions func(before, now Route) bool) bool {
	eitherPartial := all.ArePartial() || now.ArePartial()
	lasting := slices.DeleteFunc(slices.Clone(now), func(r Route) bool {
		return !all.any(func(before Route) bool {
			// A new version needs an explanation, since the options may have been changed and changed back.
			explained := hasKeptOptions(before, r) || before.Actions != r.Actions && eitherPartial
			return before.Publication == r.Publication && before.Through == r.Through && explained
		})
	})
	return lasting.SendSameRows(all) && lasting.SendSameRows(now) && (eitherPartial || !lasting.ArePartial())
}
