package replication

import (
	"database/sql"

	"serac/iceberg/catalog"
	"serac/internal/catalogdb"
	"serac/internal/cluster"
	"serac/replication/destination"
	"serac/replication/internal/claim"
	"serac/staging"
)

const (
	NameProperty     = destination.NameProperty
	PositionProperty = destination.PositionProperty
)

type Reading = TableVersion

// Launcher is the former name of Service.
type Launcher struct {
	*Service
	*Commands
	*Requests
	*Monitor
	*claim.Registry
}

// NewLauncher is the former name of New.
func NewLauncher(
	db *sql.DB, key *catalogdb.Key, tables *catalog.Catalog, store *staging.Store, member *cluster.Member,
) *Launcher {
	s := New(db, key, tables, store, member)
	return &Launcher{s, s.Commands, s.Requests, s.Monitor, s.Tables}
}
