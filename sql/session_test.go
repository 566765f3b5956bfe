package sql_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/internal/pgerror"
	"serac/sql"
	"serac/sql/internal/sqltest"
)

func TestAPreparedStatementIsDescribedAndKeepsItsResultType(t *testing.T) {
	s := sqltest.Open(t)
	s.Run("CREATE TABLE t AS SELECT 7 AS id")
	require.NoError(t, s.Prepare(t.Context(), "p", "SELECT * FROM t WHERE id = $1", nil))
	statement, err := s.Prepared("p")
	require.NoError(t, err)
	require.Equal(t, []uint32{pgtype.Int4OID}, statement.Parameters)
	require.Equal(t, "id", statement.Fields[0].Name)

	answer, err := s.Call(sql.Call{Statement: statement, Arguments: []sql.Argument{{Value: []byte("7")}}})
	require.NoError(t, err)
	require.Equal(t, "7", answer)
	require.Equal(t, "7", s.Run("EXECUTE p(3 + 4)"))
	s.Fails(pgerror.DuplicatePreparedStatement, "PREPARE p AS SELECT 1")
	s.Run("ALTER TABLE t ADD COLUMN note text")
	s.Fails(pgerror.FeatureNotSupported, "EXECUTE p(7)")
	s.Run("DISCARD ALL")
	s.Fails(pgerror.InvalidSQLStatementName, "EXECUTE p(7)")
}

func TestStatementsThatAreNoPlainQuery(t *testing.T) {
	s := sqltest.Open(t)
	require.Empty(t, s.Run(""))
	require.Equal(t, "a\n;1\n", s.Run("COPY (SELECT 1 AS a) TO STDOUT (FORMAT csv, HEADER)"))
	require.Equal(t, "x|x",
		s.Run("SELECT set_config('application_name', 'x', false), current_setting('application_name')"))
	s.Fails(pgerror.UndefinedObject, "SELECT current_setting('my.x')")
	require.Equal(t, "v|v", s.Run("SELECT set_config('my.x', 'v', false), current_setting('my.x')"))
	require.NotEmpty(t, s.Run("EXPLAIN SELECT 1"))
	s.Fails(pgerror.InsufficientPrivilege, "COPY (SELECT 1) TO 'out.csv'")
	s.Fails(pgerror.FeatureNotSupported, "CREATE SEQUENCE s")
	s.Fails(pgerror.FeatureNotSupported, "SELECT * FROM other.public.t")
	require.Equal(t, 13, s.Fails(pgerror.UndefinedColumn, "SELECT 'é', missing").Position, "it counts characters")
}

func TestAVisitorSeesOnlyWhatTheRoleMayRead(t *testing.T) {
	s := sqltest.Open(t)
	s.Run(`CREATE USER ann PASSWORD 'right'; CREATE TABLE hidden (id int) USING iceberg;
		CREATE TABLE shown (id int) USING iceberg; GRANT SELECT ON shown TO ann`)
	_, err := s.Database.CheckPassword(t.Context(), "ann", "wrong")
	require.ErrorIs(t, err, sql.ErrNotAdmitted)
	visitor, err := s.Database.CheckPassword(t.Context(), "ann", "right")
	require.NoError(t, err)
	look := func(listing sql.Listing) error {
		names, err := listing.Tables(t.Context(), "public")
		require.Equal(t, []iceberg.Name{{Namespace: "public", Table: "shown"}}, names)
		return err
	}
	require.NoError(t, s.Database.Visit(t.Context(), visitor, look))
	s.Run("ALTER ROLE ann PASSWORD 'new'")
	require.ErrorIs(t, s.Database.Visit(t.Context(), visitor, look), sql.ErrNotAdmitted)
}
