package tableoption

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/layout"
	"serac/internal/pgerror"
	"serac/sql/internal/syntax"
)

func read(t *testing.T, list string) (options iceberg.Options, err error) {
	statements, err := syntax.Parse("CREATE TABLE t () WITH (" + list + ")")
	require.NoError(t, err)
	err = Read(&options, statements[0].Tree.GetCreateStmt().Options, false)
	return options, err
}

func TestEachEnginesSpellingOfALayoutIsRead(t *testing.T) {
	for _, text := range []string{
		"bucket(16, ID), days(`At`)", `(bucket(id, 16), day("At"))`, `bucket[16](id), date("At")`,
	} {
		options, err := read(t, "partition_by = '"+text+"'")
		require.NoError(t, err, text)
		require.Equal(t, &layout.Fields{
			{Column: "id", Transform: layout.Bucket, Size: 16}, {Column: "At", Transform: layout.Day},
		}, options.PartitionBy, text)
	}
	options, err := read(t, "sort_by = 'a DESC, b NULLS FIRST'")
	require.NoError(t, err)
	require.Equal(t, &layout.Fields{
		{Column: "a", Transform: layout.Identity, Descending: true, NullsFirst: true},
		{Column: "b", Transform: layout.Identity, NullsFirst: true},
	}, options.SortBy)
}

func TestWrongOptionsAreRefused(t *testing.T) {
	for _, list := range []string{
		"partition_by = 'bucket(id)'", "partition_by = 'day(3, at)'",
		"partition_by = 'week(at)'", "partition_by = 'a DESC'",
		"sort_by = 'a,'", "sort_by", "sort_by = a, sort_by = b",
	} {
		_, err := read(t, list)
		require.Error(t, err, list)
		require.Equal(t, pgerror.InvalidParameterValue, pgerror.From(err, "").Code, list)
	}
}
