package postgres

import (
	"context"
	"regexp"
	"strings"

	"serac/internal/pgerror"
	"serac/replication/source"
)

var standbyName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,()]+`)

// checkNotSynchronous refuses to be a standby that the publisher's commits wait for. They would wait a whole
// batch, and for ever if that batch had to wait for one of their locks. A walsender cannot opt out.
func checkNotSynchronous(ctx context.Context, conn *connection) error {
	var settings struct{ Standbys, Own string }
	err := conn.query(ctx, &settings, `SELECT json_build_object('standbys', current_setting('synchronous_standby_names'), 'own', current_setting('application_name'))`)
	// What comes before a parenthesis is the method and the count.
	for _, name := range standbyName.FindAllString(settings.Standbys[strings.IndexByte(settings.Standbys, '(')+1:], -1) {
		if name = strings.ReplaceAll(strings.Trim(name, `"`), `""`, `"`); name == "*" || strings.EqualFold(name, settings.Own) {
			return &source.Refusal{Report: pgerror.New(pgerror.ObjectNotInPrerequisiteState, "synchronous_standby_names on the publisher matches Serac").
				WithDetail("It is %q, so commits there could wait for Serac, which connects as %q.", settings.Standbys, settings.Own).
				WithHint("List the real standbys by name there, with the same count. If it has no *, another application_name in the connection string will do.")}
		}
	}
	return err
}
