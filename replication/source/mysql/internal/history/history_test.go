package history

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
)

var types = map[string]convert.Type{
	"int":       {Name: "int", Full: "int", Precision: 10},
	"bigint":    {Name: "bigint", Full: "bigint", Precision: 19},
	"smallint":  {Name: "smallint", Full: "smallint", Precision: 5},
	"timestamp": {Name: "timestamp", Full: "timestamp"},
}

// define returns the table shop.t with the key id, and more columns such as "a int" or "a int NOT NULL".
func define(columns ...string) *catalog.Definition {
	d := &catalog.Definition{Name: statement.Name{Database: "shop", Table: "t"}, KeyName: "PRIMARY", Key: []int{0}}
	for _, column := range append([]string{"id int NOT NULL"}, columns...) {
		words := strings.Fields(column)
		d.Columns = append(d.Columns, catalog.Column{Name: words[0], Type: types[words[1]], Nullable: len(words) == 2})
	}
	return d
}

// play starts from the columns id, a and b at the position "1". The statements are at "1", "2" and so on.
func play(server *publisher.Server, strict bool, statements ...string) *History {
	h := New(server, catalog.NewFingerprint(define("a int", "b int"), ""), "1")
	for i, sql := range statements {
		for _, edit := range (statement.Dialect{}).Parse(sql, "shop").Edits {
			h.Apply(edit, source.Position(strconv.Itoa(i+1)), time.Unix(77, 0), strict)
		}
	}
	return h
}

func TestOnlyAProvenChangeOfMetadataSparesTheCopy(t *testing.T) {
	for _, c := range []struct {
		alter      string
		now        []string
		outcome    source.Outcome
		alteration string
	}{
		{"ADD INDEX (a)", []string{"a int", "b int"}, source.Same, ""},
		{"ADD c int", []string{"a int", "b int", "c int"}, source.Evolved, `"c" was added`},
		{"DROP a", []string{"b int"}, source.Evolved, `"a" was dropped`},
		{"MODIFY a bigint", []string{"a bigint", "b int"}, source.Evolved, "another type"},
		{"MODIFY a int NOT NULL", []string{"a int NOT NULL", "b int"}, source.Evolved, ""},
		{"ADD c int DEFAULT 5", []string{"a int", "b int", "c int"}, source.Migrated, `"c" was added`},
		{"ADD c int DEFAULT (a)", []string{"a int", "b int", "c int"}, source.Rewritten, "show its default"},
		{"ADD c int DEFAULT 5, ALTER c SET DEFAULT 6", []string{"a int", "b int", "c int"}, source.Rewritten, "show"},
		{"ADD c int DEFAULT 5, ALTER c DROP DEFAULT", []string{"a int", "b int", "c int"}, source.Rewritten, "show"},
		{"MODIFY a smallint", []string{"a smallint", "b int"}, source.Rewritten, "another type"},
		{"ADD INDEX (a)", []string{"a bigint", "b int"}, source.Rewritten, "another type"},
		{"DROP PRIMARY KEY, ADD PRIMARY KEY (id)", []string{"a int", "b int"}, source.Rewritten, "key changed"},
	} {
		h := play(&publisher.Server{}, true, "ALTER TABLE t "+c.alter)
		outcome, alteration := h.Compare(h.Fingerprint(define(c.now...)), false)
		require.Equal(t, c.outcome, outcome, c.alter)
		require.Contains(t, alteration, c.alteration, c.alter)
	}
}

func TestValuesMayChangeWithoutStrictModeOrInAZoneWithSummerTime(t *testing.T) {
	h := play(&publisher.Server{}, false, "ALTER TABLE t MODIFY a int NOT NULL")
	_, alteration := h.Compare(h.Fingerprint(define("a int NOT NULL", "b int")), false)
	require.Contains(t, alteration, "made NOT NULL")

	h = play(&publisher.Server{ShiftsTimestamps: true}, true, "ALTER TABLE t ADD c timestamp",
		"ALTER TABLE t ADD INDEX (a)")
	_, alteration = h.Compare(h.Fingerprint(define("a int", "b int", "c timestamp")), false)
	require.Contains(t, alteration, "time zone")
}

func TestAnIDStaysWithItsColumnAndNotWithItsName(t *testing.T) {
	h := play(&publisher.Server{}, true,
		"ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a", "ALTER TABLE t DROP a", "ALTER TABLE t ADD a int")
	require.Equal(t, []int{1, 2, 4}, h.Fingerprint(define("b int", "a int")).ColumnIDs)
	for position, id := range map[source.Position]int{"1": 2, "2": 3, "4": 4} {
		version := h.At(position)
		require.Equal(t, id, version.Columns[version.Index("A")].ID, position)
	}
	require.Nil(t, h.Fingerprint(define("b int", "z int")), "no statement explains z")
}

func TestATableIsFollowedThroughARenameToItsDrop(t *testing.T) {
	h := play(&publisher.Server{FoldsNames: true}, true, "RENAME TABLE T TO old", "DROP TABLE t")
	require.False(t, h.Dropped)
	require.Equal(t, catalog.FormerName{Name: define().Name, Vacated: 77}, h.FormerName())

	h = play(&publisher.Server{}, true, "RENAME TABLE t TO old", "DROP DATABASE shop")
	require.True(t, h.Dropped)
	require.EqualValues(t, "2", h.Until)
}
