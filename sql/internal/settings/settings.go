// Package settings holds a session's run-time parameters.
package settings

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
	"serac/sql/internal/units"
)

// maxCustom bounds the settings with a dotted name that a session may invent.
const maxCustom = 1000

// Settings has values by lower-case name. It never changes, so a copy serves as a savepoint.
type Settings struct {
	// Each layer overrides the one before: what RESET gives, what SET gave, what SET LOCAL gave.
	initial, session, local map[string]string
	identities              identities
}

// New applies the server's own values, and then the parameters that the client sent with its login.
func New(roles *access.Roles, user access.ID, server, startup map[string]string) (s Settings, err error) {
	s.initial = map[string]string{}
	for key, d := range definitions {
		s.initial[key] = d.initial
	}
	maps.Copy(s.initial, server)
	s = s.with(newIdentity(roles, user), false)
	// In this order TimeZone comes before serac.as_of, which is read in that zone.
	descending := func(a, b string) int { return strings.Compare(strings.ToLower(b), strings.ToLower(a)) }
	for _, name := range slices.SortedFunc(maps.Keys(startup), descending) {
		value := startup[name]
		if name == roleKey {
			s, err = s.SetIdentity(roles, user, name, value, false)
		} else {
			s, err = s.Set(name, value, false)
		}
		if err != nil {
			return s, err
		}
	}
	s.identities.initial = s.identities.session
	maps.Copy(s.initial, s.session)
	return s.ResetAll(), nil
}

// Lookup returns a setting's value.
func (s Settings) Lookup(name string) (string, bool) {
	key := strings.ToLower(name)
	if value, found := s.Identity().lookup(key); found {
		return value, true
	}
	for _, layer := range []map[string]string{s.local, s.session} {
		if value, set := layer[key]; set {
			return value, true
		}
	}
	if isMode(key) {
		return s.Lookup("default_" + key)
	}
	value, known := s.initial[key]
	return value, known
}

// isMode reports whether a setting belongs to one transaction, and has another for its default.
func isMode(key string) bool {
	_, has := definitions["default_"+key]
	return has && strings.HasPrefix(key, "transaction_")
}

// Get is Lookup for a setting that exists.
func (s Settings) Get(name string) string {
	value, _ := s.Lookup(name)
	return value
}

// Set returns the settings with one changed. A local value lasts until EndTransaction.
func (s Settings) Set(name, value string, local bool) (Settings, error) {
	key := strings.ToLower(name)
	d, known := definitions[key]
	switch {
	case !known && (!strings.Contains(key, ".") && !tuning.MatchString(key) || strings.HasPrefix(key, "serac.")):
		return s, Unknown(name)
	case !known && len(s.session)+len(s.local) >= maxCustom:
		return s, pgerror.New(pgerror.ProgramLimitExceeded, "a session can have at most %d settings", maxCustom)
	case !known:
		d.check = anything
	case key == asOfKey:
		d.check = s.checkMoment
	case d.check == nil:
		return s, pgerror.New(pgerror.CantChangeRuntimeParam, "parameter %q cannot be changed", d.name)
	}
	value, err := d.check(d.name, value)
	if err != nil {
		return s, err
	}
	with := func(layer map[string]string) map[string]string {
		changed := map[string]string{}
		maps.Copy(changed, layer)
		changed[key] = value
		return changed
	}
	s.local = with(s.local)
	if !local && !isMode(key) {
		s.session = with(s.session)
	}
	return s, nil
}

// Reset sets a setting to its value at login.
func (s Settings) Reset(name string, local bool) (Settings, error) {
	if IsIdentity(name) {
		return s.resetIdentity(name, local), nil
	}
	return s.Set(name, s.initial[strings.ToLower(name)], local)
}

// ResetAll undoes every SET but those of the role.
func (s Settings) ResetAll() Settings { return Settings{initial: s.initial, identities: s.identities} }

// Discard undoes every SET.
func (s Settings) Discard() Settings { return s.ResetAll().with(s.identities.initial, false) }

// EndTransaction drops the local values.
func (s Settings) EndTransaction() Settings {
	s.local = nil
	s.identities.local = s.identities.session
	return s
}

// Reported returns the settings that clients follow, by their proper names.
func (s Settings) Reported() map[string]string {
	values := map[string]string{}
	for key, d := range definitions {
		if d.reported {
			values[d.name] = s.Get(key)
		}
	}
	return values
}

// Names lists the built-in settings in order.
func Names() (names []string) {
	for _, key := range slices.Sorted(maps.Keys(definitions)) {
		names = append(names, definitions[key].name)
	}
	return names
}

// ProperName spells a name as SHOW does.
func ProperName(name string) string { return cmp.Or(definitions[strings.ToLower(name)].name, name) }

// Unknown reports a setting that does not exist.
func Unknown(name string) error {
	return pgerror.New(pgerror.UndefinedObject, "unrecognized configuration parameter %q", name).
		WithHint("SHOW ALL lists those that Serac has.")
}

// SearchPath returns the schemas in which an unqualified name is looked up.
func (s Settings) SearchPath(currentUser string) []string {
	schemas, _ := splitSearchPath(s.Get("search_path"))
	for i, schema := range schemas {
		if schema == "$user" {
			schemas[i] = currentUser
		}
	}
	return schemas
}

// Timeout reads a setting that is one. It is 0 for none.
func (s Settings) Timeout(name string) time.Duration {
	timeout, _ := units.Duration(s.Get(name))
	return timeout
}

// Shows reports whether client_min_messages lets a message through.
func (s Settings) Shows(severity pgerror.Severity) bool {
	least := s.Get("client_min_messages")
	return least != "error" && (least != "warning" || severity == pgerror.Warning)
}
