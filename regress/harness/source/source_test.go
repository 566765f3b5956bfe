package source

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDifferencesCountEqualRows(t *testing.T) {
	require.Empty(t, Differences([]string{"a", "b"}, []string{"b", "a"}))
	require.Equal(t, "2 rows differ:\na (1 bytes, +1 times)\nb (1 bytes, -1 times)",
		Differences([]string{"a", "b"}, []string{"a", "a"}))
}

func TestAReplayIsStrictUnlessTold(t *testing.T) {
	log := ChangeLog{Columns: []string{"v", "k"}, Key: []string{"k"}}
	play := func(changes ...string) ([]string, error) { return log.play(changes) }
	rows, err := play("1|copy|NULL|a|9", "2|truncate|NULL|NULL|NULL", "3|copy|NULL|a|1", "4|insert|NULL|b|2",
		`5|update|{"k":1}|c|3`, "6|delete|NULL|NULL|2", "7|update|NULL|d|3")
	require.NoError(t, err)
	require.Equal(t, []string{"d|3"}, rows)

	_, err = play("1|copy|NULL|a|1", "3|insert|NULL|a|2")
	require.ErrorContains(t, err, "has the number")
	_, err = play("1|copy|NULL|a|1", "2|delete|NULL|a|2")
	require.ErrorContains(t, err, "finds no row")
	_, err = play("1|copy|NULL|a|1", "2|insert|NULL|b|1")
	require.ErrorContains(t, err, "key taken")

	log.Lenient = true
	rows, err = play("1|update|NULL|a|1", "2|insert|NULL|b|1", "3|delete|NULL|NULL|2")
	require.NoError(t, err)
	require.Equal(t, []string{"b|1"}, rows)
}
