package system_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/internal/pgerror"
	"serac/sql/internal/sqltest"
)

func TestTheCatalogsDescribeATable(t *testing.T) {
	s := sqltest.Open(t)
	s.Run("CREATE SCHEMA shop; CREATE TABLE shop.t (id int PRIMARY KEY, note varchar(9)) USING iceberg")
	s.Run("INSERT INTO shop.t VALUES (1)")
	for query, answer := range map[string]string{
		`SELECT attname, format_type(atttypid, atttypmod), attnotnull FROM pg_attribute
			WHERE attrelid = 'shop.t'::regclass ORDER BY attnum`: "id|integer|t;note|character varying(9)|f",
		`SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'p'`: "PRIMARY KEY (id)",
		`SELECT column_name FROM information_schema.key_column_usage`:             "id",
		`SELECT table_name, max(rows) FROM serac.snapshots GROUP BY 1`:            "t|1",
		`SELECT current_schemas(true), current_schemas(false)`:                    "{pg_catalog,public}|{public}",
		`SELECT usename FROM pg_stat_activity JOIN pg_user USING (usename)`:       "postgres",
	} {
		require.Equal(t, answer, s.Run(query), query)
	}
	const oid = "SELECT 'shop.t'::regclass::oid"
	require.Equal(t, s.Run(oid), s.Connect("postgres").Run(oid))
	s.Fails(pgerror.FeatureNotSupported, "SELECT * FROM pg_no_such_view")
}

func TestARoleSeesOnlyWhatItMayUse(t *testing.T) {
	s := sqltest.Open(t)
	s.Run("CREATE USER ann; CREATE TABLE t USING iceberg WITH (partition_by = id) AS SELECT 1 AS id")
	ann := s.Connect("ann")
	const seen = `SELECT has_table_privilege('t', 'select'), (SELECT count(*) FROM serac.partitions),
		(SELECT count(*) FROM information_schema.tables WHERE table_name = 't')`
	require.Equal(t, "f|0|0", ann.Run(seen))
	s.Run("GRANT SELECT ON t TO ann")
	require.Equal(t, "t|1|1", ann.Run(seen))
	require.Equal(t, "<insufficient privilege>",
		ann.Run("SELECT query FROM pg_stat_activity WHERE usename = 'postgres'"))
	ann.Fails(pgerror.InsufficientPrivilege, "SELECT subconninfo FROM pg_subscription")
}
