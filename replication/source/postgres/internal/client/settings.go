package client

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/quote"
)

// fixedSettings make values, and what a connection may do, independent of the publisher's defaults. Each is spelled as
// the server shows it. SQL_ASCII asks for no conversion of text, for the reason in encoding.go.
var fixedSettings = map[string]string{
	"client_encoding":    "SQL_ASCII",
	"DateStyle":          "ISO, MDY",
	"IntervalStyle":      "postgres",
	"TimeZone":           "UTC",
	"extra_float_digits": "3",
	"bytea_output":       "hex",
	"lc_monetary":        "C",

	"quote_all_identifiers":       "off",
	"search_path":                 "pg_catalog",
	"standard_conforming_strings": "on",
	"array_nulls":                 "on",
	"transform_null_equals":       "off",
	"row_security":                "off",
	"gin_fuzzy_search_limit":      "0",

	"statement_timeout":                   "0",
	"lock_timeout":                        "0",
	"idle_in_transaction_session_timeout": "0",
	"default_transaction_isolation":       "read committed",
	"exit_on_error":                       "off",

	"enable_tidscan":                  "on",
	"jit":                             "off",
	"max_parallel_workers_per_gather": "0",
}

// newerTimeouts are turned off where the server has them.
var newerTimeouts = []string{"idle_session_timeout", "transaction_timeout"}

// applySettings is needed although the login asks for the same, since proxies such as Neon's drop start-up parameters.
func (c *Conn) applySettings(ctx context.Context) error {
	var statements strings.Builder
	// The first query needs a new transaction, which no longer has the default isolation level.
	statements.WriteString("BEGIN; SET statement_timeout = 0;")
	for _, name := range slices.Sorted(maps.Keys(fixedSettings)) {
		fmt.Fprintf(&statements, "SET %s = %s;", name, quote.Text(fixedSettings[name]))
	}
	fmt.Fprintf(&statements, `COMMIT;
		SELECT set_config(name, '0', false) FROM unnest(ARRAY[%s]) name WHERE current_setting(name, true) IS NOT NULL`,
		quote.Texts(newerTimeouts))
	if _, err := c.Exec(ctx, statements.String()); err != nil {
		return err
	}
	return c.checkSettings(ctx)
}

// checkSettings reads the settings back. It does so in a message of its own, so as to notice a pooler that hands each
// to another session.
func (c *Conn) checkSettings(ctx context.Context) error {
	wanted := maps.Clone(fixedSettings)
	for _, name := range newerTimeouts {
		wanted[name] = "0"
	}
	names := slices.Sorted(maps.Keys(wanted))
	var found map[string]string
	query := fmt.Sprintf(`SELECT pg_catalog.json_object_agg(name, pg_catalog.current_setting(name, true))
		FROM pg_catalog.unnest(ARRAY[%s]) name`, quote.Texts(names))
	if err := c.Query(ctx, &found, query); err != nil {
		return err
	}
	for _, name := range names {
		if found[name] == wanted[name] || found[name] == "" && slices.Contains(newerTimeouts, name) {
			continue
		}
		report := pgerror.New(pgerror.ProtocolViolation,
			"the connection to the publisher did not keep the setting %s", name).
			WithDetail("Serac set it to %q, and it is %q.", wanted[name], found[name]).
			WithHint("Connect to the server directly, and not through a connection pooler.")
		return &source.Refusal{Report: report}
	}
	return nil
}
