package relations

import (
	"context"
	"database/sql"
	"log/slog"
	"sync"
	"time"

	"serac/iceberg"
	"serac/internal/cluster"
	"serac/internal/namelock"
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
type Store struct {
	Access        *access.Store
	Locks         *locks.Table
	db            *sql.DB
	member        *cluster.Member
	catalog       *iceberg.Catalog
	engine        *query.Engine
	subscriptions Subscriptions
	// scratch holds rows on their way: into a heap table, out of COPY, or to RETURNING.
	scratch *iceberg.Warehouse
	// misfits has the ids of the heaps that lacked their version at the start.
	misfits map[string]bool

	// committing keeps a reading of the catalog from falling between catalog.db and own.
	committing sync.RWMutex
	own        *definitions

	// changingHeaps has the ids of the heaps that are being written to.
	changingHeaps namelock.Set[string]
	// sweeping keeps a heap from being made while a sweep lists and drops those that nobody has.
	sweeping sync.RWMutex

	mu sync.Mutex
	// newHeaps has the ids of the heaps that each open transaction has made.
	newHeaps map[*Transaction][]string
	// reading has the definitions that each open transaction has read.
	reading map[*Transaction]*definitions
	// doomed are dropped tables whose files an open transaction may still read.
	doomed []doomedTables
}

// definitions are the heap tables and views as of one commit. They never change.
type definitions struct {
	byName map[iceberg.Name]*Relation
	// writes counts the commits of transactions, and not those of subscriptions.
	writes int
	// version is that of a shared catalog when they were read from it.
	version int64
}

// Open reads the definitions, and clears away what a crash has left. The engine must be able to read scratchDir.
func Open(ctx context.Context, db *sql.DB, member *cluster.Member, catalog *iceberg.Catalog, engine *query.Engine,
	scratchDir string, subscriptions Subscriptions,
) (*Store, error) {
	s := &Store{
		Access: access.NewStore(db), Locks: locks.NewTable(member),
		db: db, member: member, catalog: catalog, engine: engine, subscriptions: subscriptions,
		reading: map[*Transaction]*definitions{}, newHeaps: map[*Transaction][]string{},
	}
	var err error
	if s.own, err = loadDefinitions(ctx, db); err != nil {
		return nil, err
	}
	if s.scratch, err = iceberg.OpenWarehouse(ctx, scratchDir); err != nil {
		return nil, err
	}
	s.sweep(ctx)
	s.findMisfits(ctx)
	member.TellQueries(func() time.Time { return s.oldestQueryHere(nil) })
	return s, nil
}

func (s *Store) guard(ctx context.Context, names []iceberg.Name, change func() error) error {
	return s.subscriptions.Guard(ctx, names, change)
}

// findMisfits notices a heap folder and a catalog that are from different times.
func (s *Store) findMisfits(ctx context.Context) {
	s.misfits = map[string]bool{}
	for name, r := range s.own.byName {
		if r.Heap == nil || r.Server != s.member.Name() {
			continue
		}
		if has, err := s.engine.HasHeap(ctx, *r.Heap); err != nil || !has {
			s.misfits[r.Heap.ID] = true
			slog.Error("the data folder lacks the rows that the catalog has for a heap table", "table", name.String(), "error", err)
		}
	}
}
