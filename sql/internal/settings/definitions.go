package settings

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // zones must not depend on the machine

	"serac/internal/pgerror"
	"serac/sql/internal/query"
	"serac/sql/internal/units"
)

// ServerVersion is the release of Postgres whose behavior Serac follows.
const ServerVersion = "18.0"

// definition describes a setting.
type definition struct {
	// name is spelled as SHOW prints it.
	name, initial string
	// reported settings are sent to the client whenever they change.
	reported bool
	// check returns a value's canonical form. It is nil if the setting cannot be changed.
	check func(name, value string) (string, error)
}

var definitions = index([]definition{
	{"application_name", "", true, anything},
	{"bytea_output", "hex", false, only("hex")},
	{"client_encoding", "UTF8", true, checkEncoding},
	{"client_min_messages", "notice", false,
		oneOf("debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning", "error")},
	{"DateStyle", "ISO, MDY", true, checkDateStyle},
	{"default_table_access_method", "heap", false, oneOf("heap", "iceberg")},
	{"default_tablespace", "", false, only("")},
	{"default_transaction_deferrable", "off", false, checkBool},
	{"default_transaction_isolation", "read committed", false, checkIsolation},
	{"default_transaction_read_only", "off", true, checkBool},
	{"extra_float_digits", "1", false, only("1", "2", "3")},
	{"idle_in_transaction_session_timeout", "0", false, checkTimeout},
	{"idle_session_timeout", "0", false, checkTimeout},
	{"in_hot_standby", "off", true, nil},
	{"integer_datetimes", "on", true, nil},
	{"IntervalStyle", "postgres", true, only("postgres")},
	{"is_superuser", "off", true, nil},
	// These are accepted and have no effect: Serac has no functions, XML, JIT or row security, and every commit is
	// durable.
	{"check_function_bodies", "on", false, checkBool},
	{"synchronous_commit", "on", false, oneOf("on", "off", "local", "remote_write", "remote_apply")},
	{"xmloption", "content", false, oneOf("content", "document")},
	{"jit", "off", false, checkBool},
	{"row_security", "on", false, checkBool},

	{"lock_timeout", "0", false, checkTimeout},
	{"max_connections", "", false, nil},
	{"max_identifier_length", "63", false, nil},
	{"max_index_keys", "32", false, nil},
	{"role", "none", false, nil},
	{"search_path", `"$user", public`, true, checkSearchPath},
	{asOfKey, "", false, anything},
	{liveReadsKey, "off", false, checkBool},
	{"server_encoding", "UTF8", true, nil},
	{"server_version", ServerVersion, true, nil},
	{"server_version_num", "180000", false, nil},
	{"session_authorization", "", true, nil},
	{"standard_conforming_strings", "on", true, only("on")},
	{"statement_timeout", "0", false, checkTimeout},
	{"superuser_reserved_connections", "", false, nil},
	{"TimeZone", "UTC", true, checkTimeZone},
	{"transaction_deferrable", "off", false, checkBool},
	{"transaction_isolation", "read committed", false, checkIsolation},
	{"transaction_read_only", "off", false, checkBool},
	{"transaction_timeout", "0", false, checkTimeout},
})

// tuning matches the settings that only steer Postgres's planner and memory.
// Scripts set them, and they change no answer.
var tuning = regexp.MustCompile(
	`^(enable_|geqo|jit_|parallel_|m(ax|in)_parallel_|effective_)|(work_mem|_cost|_collapse_limit)$|` +
		`^(constraint_exclusion|cursor_tuple_fraction|hash_mem_multiplier|plan_cache_mode|synchronize_seqscans|temp_buffers)$`)

func index(list []definition) map[string]definition {
	byName := map[string]definition{}
	for _, d := range list {
		byName[strings.ToLower(d.name)] = d
	}
	return byName
}

func invalid(name, value string) *pgerror.Error {
	return pgerror.New(pgerror.InvalidParameterValue, "invalid value for parameter %q: %q", name, value)
}

func anything(_, value string) (string, error) { return value, nil }

func oneOf(values ...string) func(name, value string) (string, error) {
	return func(name, value string) (string, error) {
		if !slices.Contains(values, strings.ToLower(value)) {
			return "", invalid(name, value).WithHint("Available values: %s.", strings.Join(values, ", "))
		}
		return strings.ToLower(value), nil
	}
}

// only returns a check that accepts just these values, in any case. Use it where Serac has only some of the values that
// Postgres has for a setting.
func only(values ...string) func(name, value string) (string, error) {
	return func(name, value string) (string, error) {
		if !slices.Contains(values, strings.ToLower(value)) {
			return "", pgerror.Unsupported("%s = %q", name, value).WithHint("Use '%s'.", strings.Join(values, "' or '"))
		}
		return strings.ToLower(value), nil
	}
}

var checkIsolation = oneOf("serializable", "repeatable read", "read committed", "read uncommitted")

func checkBool(name, value string) (string, error) {
	switch on, ok := units.Bool(value); {
	case !ok:
		return "", pgerror.New(pgerror.InvalidParameterValue, "parameter %q requires a Boolean value", name)
	case on:
		return "on", nil
	default:
		return "off", nil
	}
}

var notAlphanumeric = regexp.MustCompile(`[^A-Z0-9]`)

// checkEncoding accepts UTF8, and also SQL_ASCII, which asks for no conversion.
func checkEncoding(name, value string) (string, error) {
	switch notAlphanumeric.ReplaceAllString(strings.ToUpper(value), "") {
	case "UTF8", "UNICODE":
		return "UTF8", nil
	case "SQLASCII":
		return "SQL_ASCII", nil
	default:
		return "", pgerror.Unsupported("%s = %q", name, value).
			WithHint("Use UTF8, for example with PGCLIENTENCODING=UTF8.")
	}
}

func checkDateStyle(name, value string) (string, error) {
	for word := range strings.SplitSeq(strings.ToUpper(value), ",") {
		if !slices.Contains([]string{"ISO", "MDY", "US"}, strings.TrimSpace(word)) {
			return "", pgerror.Unsupported("%s = %q", name, value).WithHint("Use ISO, MDY.")
		}
	}
	return "ISO, MDY", nil
}

func checkTimeout(name, value string) (string, error) {
	duration, ok := units.Duration(value)
	if !ok {
		duration, ok = units.Duration(value + "ms")
	}
	duration = duration.Round(time.Millisecond)
	if !ok || duration.Milliseconds() > math.MaxInt32 {
		return "", invalid(name, value).WithHint("Write milliseconds, or a number with a unit, such as '30s'.")
	}
	return units.FormatDuration(duration), nil
}

// checkTimeZone reads a bare number as hours east of UTC, unlike the POSIX offsets that zones may have.
func checkTimeZone(_, value string) (string, error) {
	const mostHours = 24
	if hours, err := strconv.ParseFloat(value, 64); err == nil && math.Abs(hours) <= mostHours {
		minutes := int(math.Round(math.Abs(hours) * 60))
		east := "+"
		west := "-"
		if hours < 0 {
			east, west = west, east
		}
		offset := strings.TrimSuffix(fmt.Sprintf("%02d:%02d", minutes/60, minutes%60), ":00")
		value = "<" + east + offset + ">" + west + offset
	}
	// Postgres ignores case. These are the two ways in which the zone database capitalizes.
	titled := zoneWord.ReplaceAllStringFunc(strings.ToLower(value), func(word string) string {
		return strings.ToUpper(word[:1]) + word[1:]
	})
	for _, zone := range []string{value, strings.ToUpper(value), titled} {
		if _, err := time.LoadLocation(zone); err == nil {
			return zone, query.CheckTimeZone(zone)
		}
	}
	return value, query.CheckTimeZone(value)
}

var zoneWord = regexp.MustCompile(`[a-z]+`)

var schemaInPath = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")*)"|([^\s",]+))\s*(?:,|$)`)

func splitSearchPath(value string) (schemas []string, ok bool) {
	for rest := strings.TrimSpace(value); rest != ""; {
		match := schemaInPath.FindStringSubmatch(rest)
		if match == nil {
			return nil, false
		}
		schemas = append(schemas, strings.ReplaceAll(match[1], `""`, `"`)+strings.ToLower(match[2]))
		rest = rest[len(match[0]):]
	}
	return schemas, true
}

func checkSearchPath(name, value string) (string, error) {
	if _, ok := splitSearchPath(value); !ok {
		return "", invalid(name, value).WithDetail("List syntax is invalid.")
	}
	return value, nil
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// JoinList makes one value of the arguments of a SET.
func JoinList(name string, values []string) (string, error) {
	name = strings.ToLower(name)
	switch {
	case name == "search_path":
		for i, value := range values {
			if !plainName.MatchString(value) {
				values[i] = fmt.Sprintf(`"%s"`, strings.ReplaceAll(value, `"`, `""`))
			}
		}
	case name != "datestyle" && len(values) != 1:
		return "", pgerror.New(pgerror.InvalidParameterValue, "SET %s takes only one argument", name)
	}
	return strings.Join(values, ", "), nil
}
