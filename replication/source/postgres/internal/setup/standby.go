package setup

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
)

const standbyNamesQuery = `SELECT json_build_object('standbys', current_setting('synchronous_standby_names'),
	'own', current_setting('application_name'))`

// CheckNotSynchronous refuses to be a standby that the publisher's commits wait for. They would wait a whole
// batch, and for ever if that batch had to wait for one of their locks. A walsender cannot opt out.
func CheckNotSynchronous(ctx context.Context, conn *client.Conn) error {
	var settings struct{ Standbys, Own string }
	if err := conn.Query(ctx, &settings, standbyNamesQuery); err != nil {
		return err
	}
	if !matchesStandby(settings.Standbys, settings.Own) {
		return nil
	}
	report := pgerror.New(pgerror.ObjectNotInPrerequisiteState,
		"synchronous_standby_names on the publisher matches Serac").
		WithDetail("It is %q, so commits there could wait for Serac, which connects as %q.",
			settings.Standbys, settings.Own).
		WithHint("List the real standbys by name there, with the same count. " +
			"If it has no *, another application_name in the connection string will do.")
	return &source.Refusal{Report: report}
}

var standbyName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,()]+`)

// matchesStandby reports whether a value of synchronous_standby_names takes in an application.
func matchesStandby(setting, application string) bool {
	// What comes before a parenthesis is the method and the count.
	list := setting[strings.IndexByte(setting, '(')+1:]
	return slices.ContainsFunc(standbyName.FindAllString(list, -1), func(quoted string) bool {
		name := strings.ReplaceAll(strings.Trim(quoted, `"`), `""`, `"`)
		return name == "*" || strings.EqualFold(name, application)
	})
}
