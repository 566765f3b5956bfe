// Package catalogdb opens the database with Serac's own tables, owns its format, and seals the secrets in it. That is
// catalog.db, or a Postgres database that servers share.
//
// Statements must suit both. SQLite numbers parameters as it meets them, so $1 has to come before $2.
package catalogdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// upgrade brings a database from a format version, which is 0 if it is empty, to the latest. migrations[0] makes the
// first format. After each migration it runs setter, followed by the new version.
func upgrade(tx *sql.Tx, migrations []string, first, version int, setter string) error {
	latest := first + len(migrations) - 1
	if version > latest || version > 0 && version < first {
		return fmt.Errorf("it has format version %d, and this release reads %d to %d; run the release that wrote it",
			version, first, latest)
	}
	for next := max(version+1, first); next <= latest; next++ {
		if _, err := tx.Exec(fmt.Sprintf("%s; %s %d", migrations[next-first], setter, next)); err != nil {
			return fmt.Errorf("migrate to format version %d: %w", next, err)
		}
	}
	return nil
}

type fencesKey struct{}

// WithFence has every transaction under the context start with a check, and fail if that does.
func WithFence(ctx context.Context, check func(*sql.Tx) error) context.Context {
	earlier := fenceOf(ctx)
	return context.WithValue(ctx, fencesKey{}, func(tx *sql.Tx) error {
		if err := earlier(tx); err != nil {
			return err
		}
		return check(tx)
	})
}

func fenceOf(ctx context.Context) func(*sql.Tx) error {
	if check, fenced := ctx.Value(fencesKey{}).(func(*sql.Tx) error); fenced {
		return check
	}
	return Nothing
}

// Nothing is the work of a transaction that has none.
func Nothing(*sql.Tx) error { return nil }

// Transact runs work in a write transaction, of which there is one at a time. Once begun it ignores cancellation,
// which would leave the outcome in doubt.
func Transact(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	tx, err := db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	if err := runFenced(ctx, tx, IsShared(db), work); err != nil {
		return explainClosed(errors.Join(err, tx.Rollback()))
	}
	return explainClosed(tx.Commit())
}

func runFenced(ctx context.Context, tx *sql.Tx, isShared bool, work func(*sql.Tx) error) error {
	if isShared {
		if _, err := tx.Exec(beginWrite); err != nil {
			return err
		}
	}
	if err := fenceOf(ctx)(tx); err != nil {
		return err
	}
	return work(tx)
}

// Exec runs one statement as a transaction.
func Exec(ctx context.Context, db *sql.DB, statement string, args ...any) error {
	return Transact(ctx, db, func(tx *sql.Tx) error {
		_, err := tx.Exec(statement, args...)
		return err
	})
}

// Setting returns the value of a setting, or "" if it was never set.
func Setting(ctx context.Context, db *sql.DB, name string) (value string, err error) {
	const query = `SELECT coalesce((SELECT value FROM serac_settings WHERE name = $1), '')`
	err = db.QueryRowContext(ctx, query, name).Scan(&value)
	return value, err
}

// Set stores a setting.
func Set(ctx context.Context, db *sql.DB, name, value string) error {
	const upsert = `INSERT INTO serac_settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`
	return Exec(ctx, db, upsert, name, value)
}

// SetOnce stores a setting unless it is set already, and returns the value that it then has.
func SetOnce(ctx context.Context, db *sql.DB, name, value string) (string, error) {
	err := Exec(ctx, db, `INSERT INTO serac_settings VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, value)
	if err != nil {
		return "", err
	}
	return Setting(ctx, db, name)
}

// Querier is a database, or a transaction in it.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Each calls scan for every row of a query.
func Each(ctx context.Context, db Querier, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
