package access

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
	"serac/internal/pgerror"
	"serac/internal/row"
)

func TestOwnersThatOthersRecordAreSeenAndKept(t *testing.T) {
	ctx := t.Context()
	db, err := catalogdb.Open(ctx, filepath.Join(t.TempDir(), "catalog.db"))
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	warehouse, err := warehouse.Open(ctx, t.TempDir())
	require.NoError(t, err)
	table, err := iceberg.NewTable(warehouse, iceberg.Name{Namespace: "shop", Table: "t"},
		[]row.Column{{Name: "id", Type: row.Type{Kind: row.Int}}})
	require.NoError(t, err)
	store := NewStore(db)
	_, err = store.CreateSuperuser(ctx, "secret")
	require.NoError(t, err)
	current := func() *State {
		state, err := store.Current(ctx)
		require.NoError(t, err)
		return state
	}
	save := func(edits Edits) error {
		return catalogdb.Transact(ctx, db, func(tx *sql.Tx) error { return store.Save(ctx, tx, edits) })
	}
	record := func(owner ID) error {
		return catalogdb.Transact(ctx, db, func(tx *sql.Tx) error {
			return RecordOwner(tx, owner, []string{"shop", DefaultSchema}, []*iceberg.Table{table})
		})
	}

	ann, err := store.NewRoleID(ctx)
	require.NoError(t, err)
	require.Equal(t, firstUserID, ann)
	require.Equal(t, pgerror.UndefinedObject, pgerror.From(record(ann), "").Code)
	require.NoError(t, save(editRoles(t, current(), func(r *Roles) (*Roles, error) {
		return r.Create(Superuser, Role{ID: ann, Name: "ann"})
	})))
	require.Equal(t, Superuser, current().ACL(Object{Table, table.ID()}).Owner)
	withoutAnn := editRoles(t, current(), func(r *Roles) (*Roles, error) { return r.Drop(Superuser, ann) })

	require.NoError(t, record(ann))
	require.NoError(t, record(Superuser))
	require.Equal(t, ann, current().ACL(Object{Table, table.ID()}).Owner)
	require.Equal(t, ann, current().ACL(Object{Schema, "shop"}).Owner)
	require.Equal(t, DatabaseOwner, current().ACL(Object{Schema, DefaultSchema}).Owner)
	require.Equal(t, pgerror.SerializationFailure, pgerror.From(save(withoutAnn), "").Code)
}

func editRoles(t *testing.T, state *State, edit func(*Roles) (*Roles, error)) Edits {
	edits, err := Edits{}.Rebase(state)
	require.NoError(t, err)
	transaction := Transaction{edits: edits}
	err = transaction.ChangeRoles(nil, func(r *Roles, _ pgerror.Notify) (*Roles, error) { return edit(r) }, nil)
	require.NoError(t, err)
	return transaction.Edits()
}
