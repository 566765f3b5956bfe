package subscription

import (
	"context"
	"database/sql"

	"serac/internal/catalogdb"
)

// Enabled lists the enabled subscriptions, with no more than their ids and names.
func (s Records) Enabled(ctx context.Context) (enabled []*Subscription, err error) {
	err = catalogdb.Each(ctx, s.DB, func(rows *sql.Rows) error {
		sub := &Subscription{Settings: Settings{Enabled: true}}
		enabled = append(enabled, sub)
		return rows.Scan(&sub.ID, &sub.Name)
	}, `SELECT id, name FROM serac_subscriptions WHERE enabled ORDER BY name`)
	return enabled, err
}

// Home returns the server that has a subscription's heap targets, or "".
func (s Records) Home(ctx context.Context, id string) (server string, err error) {
	err = s.DB.QueryRowContext(ctx, `SELECT coalesce(max(server), '') FROM serac_subscription_tables
		JOIN serac_relations ON schema_name = table_namespace AND name = table_name WHERE subscription_id = $1`,
		id).Scan(&server)
	return server, err
}
