package sql

import (
	"context"
	"errors"
	"slices"
	"time"

	"serac/iceberg"
	"serac/sql/internal/access"
	"serac/sql/internal/relations"
)

// ErrNotAdmitted reports a wrong password, or a role that may not log in or no longer has that password.
var ErrNotAdmitted = errors.New("the role or the password is wrong, or the role may not log in")

// Visitor is a role that has proved its password without starting a session.
type Visitor struct {
	Role int64
	// Password is a digest that changes with the password.
	Password string
}

// CheckPassword admits a visitor.
func (d *Database) CheckPassword(ctx context.Context, name, password string) (Visitor, error) {
	state, err := d.relations.Access.Current(ctx)
	if err != nil {
		return Visitor{}, err
	}
	role, _ := state.ByName(name)
	if !role.HasPassword(password, time.Now()) {
		return Visitor{}, ErrNotAdmitted
	}
	visitor := Visitor{int64(role.ID), role.PasswordDigest()}
	return visitor, visitor.check(state)
}

func (v Visitor) check(state *access.State) error {
	role := state.ByID(access.ID(v.Role))
	if role == nil || !role.Login || role.Credentials(time.Now()) == nil || role.PasswordDigest() != v.Password ||
		!state.Allows(role.ID, access.Connect, state.ACL(relations.DatabaseObject)) {
		return ErrNotAdmitted
	}
	return nil
}

// Visit shows a visitor the catalog at one instant, unless the role would no longer be admitted.
func (d *Database) Visit(ctx context.Context, visitor Visitor, look func(Listing) error) error {
	transaction := d.relations.Begin()
	defer transaction.Rollback(ctx)
	if err := transaction.Read(ctx); err != nil {
		return err
	}
	if err := visitor.check(transaction.Access()); err != nil {
		return err
	}
	return look(Listing{transaction.NewScope(access.ID(visitor.Role), nil, nil)})
}

// Listing has the schemas that a role may use, and the Iceberg tables in them that it may read.
type Listing struct{ scope *relations.Scope }

// Schemas returns the schemas that the visitor may see, in order.
func (l Listing) Schemas() []string {
	return slices.DeleteFunc(l.scope.Schemas(), func(schema string) bool { return !l.HasSchema(schema) })
}

// HasSchema reports whether Schemas has one.
func (l Listing) HasSchema(schema string) bool {
	return l.scope.HasSchema(schema) && l.scope.CheckUsage(schema) == nil
}

// Tables returns the names of a schema's listed tables, in order. One whose metadata is lost is left out, since the
// metadata says whose it is.
func (l Listing) Tables(ctx context.Context, schema string) (names []iceberg.Name, err error) {
	for _, name := range l.scope.Names() {
		if name.Namespace != schema {
			continue
		}
		if table, err := l.Table(ctx, name); table != nil {
			names = append(names, name)
		} else if err != nil && !relations.IsLost(err) {
			return nil, err
		}
	}
	return names, nil
}

// Table returns the Iceberg table of a name, or nil if the name is not listed.
func (l Listing) Table(ctx context.Context, name iceberg.Name) (*iceberg.Table, error) {
	if !l.HasSchema(name.Namespace) {
		return nil, nil
	}
	r, err := l.scope.Relation(ctx, name)
	if r == nil || l.scope.CheckRelation(access.Select, r) != nil {
		return nil, err
	}
	return r.Iceberg, nil
}
