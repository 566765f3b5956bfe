package relations

import (
	"context"
	"database/sql"
	"time"

	"serac/iceberg"
	"serac/iceberg/catalog"
	"serac/iceberg/warehouse"
	"serac/internal/cluster"
	"serac/sql/internal/access"
	"serac/sql/internal/locks"
	"serac/sql/internal/query"
)

// Subscriptions keeps users from changing the tables that subscriptions feed.
type Subscriptions interface {
	// CheckWritable fails with 55006 if a subscription has the name.
	CheckWritable(ctx context.Context, name iceberg.Name) error
	// NameOf returns "" if no subscription has the id.
	NameOf(ctx context.Context, id string) (string, error)
	// Guard runs a change unless a subscription has one of the names. It runs one at a time, on all servers.
	Guard(ctx context.Context, names []iceberg.Name, change func() error) error
}

// Store hands out transactions. It is safe for concurrent use.
// The order of its locks is in docs/architecture.md.
type Store struct {
	Access *access.Store
	Locks  *locks.Table

	db            *sql.DB
	member        *cluster.Member
	catalog       *catalog.Catalog
	subscriptions Subscriptions
	definitions   *definitionStore
	readers       *readers
	heaps         *heaps
	// scratch is a local warehouse for rows on their way into a heap table, out of COPY, or to RETURNING.
	scratch *warehouse.Warehouse
	// copies is one for the rows of a subscription's copy into a heap table. It outlasts a restart.
	copies *warehouse.Warehouse
}

// Open reads the definitions, and clears away what a crash has left. The engine must be able to read scratchDir.
// The member is nil for a server that is alone.
func Open(ctx context.Context, db *sql.DB, member *cluster.Member, catalog *catalog.Catalog, engine *query.Engine,
	scratchDir string, subscriptions Subscriptions,
) (*Store, error) {
	definitions, err := openDefinitions(ctx, db, member != nil)
	if err != nil {
		return nil, err
	}
	scratch, err := warehouse.Open(ctx, scratchDir)
	if err != nil {
		return nil, err
	}
	copies, err := warehouse.Open(ctx, engine.CopiesDir())
	if err != nil {
		return nil, err
	}
	readers := &readers{open: map[*Editor]*reader{}}
	heaps := &heaps{engine: engine, server: member.Name(), definitions: definitions, readers: readers}
	heaps.sweep(ctx)
	heaps.findDamaged(ctx)
	member.ShareOldestQuery(func() time.Time { return readers.oldest(nil) })
	return &Store{
		Access: access.NewStore(db), Locks: locks.NewTable(member),
		db: db, member: member, catalog: catalog, subscriptions: subscriptions,
		definitions: definitions, readers: readers, heaps: heaps, scratch: scratch, copies: copies,
	}, nil
}

// OldestQuery returns when the oldest open transaction of any server first read the catalog, or else the present.
func (s *Store) OldestQuery() time.Time { return s.member.OldestQuery(s.readers.oldest(nil)) }

// snapshot reads the catalog as of one commit, in the way that definitionStore describes. If a reader is given, its
// privileges are refreshed to that commit, and nothing that the snapshot has is deleted until the reader leaves.
func (s *Store) snapshot(ctx context.Context, reader *Editor) (*Snapshot, error) {
	if !s.definitions.shared {
		s.definitions.recording.RLock()
		defer s.definitions.recording.RUnlock()
		return s.readCatalog(ctx, reader)
	}
	for {
		snapshot, err := s.readCatalog(ctx, reader)
		if err != nil {
			return nil, err
		}
		version, err := s.definitions.catchUp(ctx)
		if err != nil || version == snapshot.definitions.version {
			return snapshot, err
		}
	}
}

func (s *Store) readCatalog(ctx context.Context, reader *Editor) (*Snapshot, error) {
	definitions := s.definitions.latest.Load()
	if reader != nil {
		s.readers.enter(reader, definitions)
	}
	tables, err := s.catalog.State(ctx)
	if err != nil {
		return nil, err
	}
	if reader != nil {
		// After the tables, so that one that a subscription has just made comes with its owner.
		err = reader.Privileges.Refresh(ctx)
	}
	return &Snapshot{tables: tables, definitions: definitions}, err
}

// latest returns the catalog as it is now, for comparison. It keeps no files from being deleted.
func (s *Store) latest(ctx context.Context) (*Snapshot, error) { return s.snapshot(ctx, nil) }

// Scratch is the local warehouse that queries can read.
func (s *Store) Scratch() *warehouse.Warehouse { return s.scratch }
