package changelog_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/layout"
	"serac/internal/catalogdb"
	"serac/internal/pgerror"
	"serac/internal/row"
	icebergdest "serac/replication/destination/iceberg"
	"serac/replication/internal/changelog"
	"serac/replication/internal/fake"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// fixture has a replica in memory, and its log.
type fixture struct {
	*testing.T
	host    *fake.Host
	replica *target.Target
}

func newFixture(t *testing.T) *fixture {
	host := fake.NewHost(t)
	host.CreateInMemory(t, fake.Name("a"), fake.Describe("a").Columns)
	targets, err := host.Targets(t.Context(), target.Writer{}, []iceberg.Name{fake.Name("a")})
	require.NoError(t, err)
	log, err := changelog.NewTable(host.Storage.Catalog.Warehouse, targets[0])
	require.NoError(t, err)
	require.NoError(t, host.Storage.Catalog.Create(t.Context(), []*iceberg.Table{log}, catalogdb.Nothing))
	return &fixture{t, host, targets[0]}
}

// commit logs one transaction on an empty replica, as a new session would.
func (f *fixture) commit(at time.Time, retention time.Duration, changes ...source.Change) {
	table := f.host.Iceberg.Open(f.host.Latest(f.T, f.replica.Name.ChangeLog()), source.Table{}, "")
	log, err := changelog.Open(table, 2, nil)
	require.NoError(f, err)
	for _, change := range changes {
		log.Note(changelog.AppendStamp(nil, source.Transaction{ID: "7", At: "1", Committed: at}), change.New)
	}
	_, err = log.Apply(f.Context(), f.host.Memory.Open(f.replica.Version, fake.Describe("a"), ""), []int{0}, changes)
	require.NoError(f, err)
	sealed, err := log.Seal(f.Context(), table, false, retention)
	require.NoError(f, err)
	files := []iceberg.Change{sealed.(*icebergdest.Change).Change}
	_, err = f.host.Storage.Catalog.Commit(f.Context(), files, catalogdb.Nothing)
	require.NoError(f, err)
}

// entries returns _sequence, _op, id, n and _old_key of each row, in order.
func (f *fixture) entries() (found []string) {
	integer := func(cell row.Cell) any {
		if cell.IsNull() {
			return "NULL"
		}
		return binary.BigEndian.Uint32(cell.Value())
	}
	log := f.host.Latest(f.T, f.replica.Name.ChangeLog())
	require.NoError(f, log.Scan(f.Context(), log.Columns(), func(r row.Row) error {
		c := r.Cells(nil)
		found = append(found, strings.TrimSpace(fmt.Sprintf("%d %s %v %v %s",
			binary.BigEndian.Uint64(c[3].Value()), c[2].Value(), integer(c[0]), integer(c[1]), c[7].Value())))
		return nil
	}))
	slices.Sort(found)
	return found
}

var insert = source.Change{Operation: source.Insert, New: fake.Pack(1, 10)}

func TestALogHasEachChangeWholeAndInSequence(t *testing.T) {
	f := newFixture(t)
	f.commit(time.Now(), 0, insert,
		source.Change{Operation: source.Update, OldKey: fake.Pack(1), New: fake.Pack(2).AppendUnchanged()},
		source.Change{Operation: source.Delete, OldKey: fake.Pack(2)})
	f.commit(time.Now(), 0, source.Change{Operation: source.Truncate})
	require.Equal(t, []string{"1 insert 1 10", `2 update 2 10 {"id":1}`, "3 delete 2 NULL", "4 truncate NULL NULL"},
		f.entries())
}

func TestRetentionDropsOldDaysAndLateChanges(t *testing.T) {
	const day = 24 * time.Hour
	f := newFixture(t)
	f.commit(time.Now().Add(-5*day), 0, insert)
	f.commit(time.Now().Add(-day), 0, insert)
	f.commit(time.Now().Add(-4*day), 2*day, insert)
	f.commit(time.Now(), 2*day, insert)
	require.Equal(t, []string{"2 insert 1 10", "4 insert 1 10"}, f.entries())

	name := f.replica.Name.ChangeLog()
	require.NoError(t,
		changelog.CheckPartitioning(name, layout.Fields{{Column: "_commit_time", Transform: layout.Hour}}))
	require.Error(t, changelog.CheckPartitioning(name, layout.Fields{{Column: "n", Transform: layout.Day}}))
}

func TestCheckRefusesNamesThatALogNeeds(t *testing.T) {
	replica := newFixture(t).replica
	require.NoError(t, changelog.Check(replica, nil))
	require.Equal(t, pgerror.DuplicateTable, pgerror.From(changelog.Check(replica, replica), "").Code)
	replica.Columns = []row.Column{{Name: "_op"}}
	require.Equal(t, pgerror.DuplicateColumn, pgerror.From(changelog.Check(replica, nil), "").Code)
	replica.Name.Table = strings.Repeat("x", 60)
	require.Equal(t, pgerror.NameTooLong, pgerror.From(changelog.Check(replica, nil), "").Code)
}
