package layout

import (
	"slices"
	"testing"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/catalog"
	"serac/replication/source/postgres/internal/catalog/catalogtest"
	"serac/replication/source/postgres/internal/fingerprint"
)

// message has the key id, and some text columns.
func message(xid uint32, columns ...string) Message {
	relation := &pglogrepl.RelationMessage{ReplicaIdentity: 'd', Columns: []*pglogrepl.RelationMessageColumn{
		{Flags: keyFlag, Name: "id", DataType: pgtype.Int4OID, TypeModifier: -1},
	}}
	for _, name := range columns {
		column := &pglogrepl.RelationMessageColumn{Name: name, DataType: pgtype.TextOID, TypeModifier: -1}
		relation.Columns = append(relation.Columns, column)
	}
	return Message{RelationMessage: relation, XID: xid, BeforeReview: true}
}

// altered returns the transition of a table (id, a, b).
func altered(alter func(*catalog.Relation)) fingerprint.Transition {
	r := catalogtest.Table("a", "b")
	before := fingerprint.New(r, catalog.Types{})
	alter(&r)
	return fingerprint.Transition{Before: before, Now: fingerprint.New(r, catalog.Types{})}
}

func fields(t fingerprint.Transition, m Message) []int {
	if found, _ := New(t, m); found != nil {
		return found.Fields
	}
	return nil
}

func TestOlderMessagesFillTheNewColumns(t *testing.T) {
	added := altered(func(r *catalog.Relation) { catalogtest.AddColumn(r, "c", 200) })
	assert.Equal(t, []int{0, 1, 2, -1}, fields(added, message(150, "a", "b")))
	assert.Equal(t, []int{0, 1, 2, 3}, fields(added, message(250, "a", "b", "c")))

	dropped := altered(func(r *catalog.Relation) { catalogtest.DropColumn(r, "a") })
	assert.Equal(t, []int{0, 2}, fields(dropped, message(150, "a", "b")))
	dropped.Retired = dropped.Before.ColumnsNotIn(dropped.Now)
	assert.Equal(t, []int{0, 2, 1}, fields(dropped, message(150, "a", "b")))
	assert.Equal(t, []int{0, 1, -1}, fields(dropped, message(250, "b")))
}

func TestAColumnThatWasDroppedAndAddedAgainIsAmbiguous(t *testing.T) {
	replaced := altered(func(r *catalog.Relation) {
		catalogtest.DropColumn(r, "b")
		catalogtest.AddColumn(r, "b", 200)
	})
	found, reason := New(replaced, message(150, "a", "b"))
	assert.Nil(t, found)
	assert.Contains(t, reason, "ambiguous")
}

func TestAfterTheReviewAMessageMustMatchExactly(t *testing.T) {
	same := altered(func(*catalog.Relation) {})
	for _, columns := range [][]string{{"a", "b"}, {"a"}, {"a", "c"}, {"a", "b", "c"}} {
		m := message(300, columns...)
		m.BeforeReview = false
		assert.Equal(t, slices.Equal(columns, []string{"a", "b"}), fields(same, m) != nil, columns)
	}
}

func TestUnderFullIdentityAKeyServesOnlyIfItHasHeld(t *testing.T) {
	full := message(150, "a", "b")
	full.ReplicaIdentity = 'f'
	held, _ := New(altered(func(*catalog.Relation) {}), full)
	assert.Equal(t, source.Identity{Key: []int{0}}, held.Identity)
	renewed, _ := New(altered(func(r *catalog.Relation) { r.Constraint++ }), full)
	assert.Equal(t, source.Identity{Key: []int{0, 1, 2}, Whole: true}, renewed.Identity)
}
