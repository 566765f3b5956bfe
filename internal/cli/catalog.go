package cli

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"serac/iceberg/catalog"
	"serac/iceberg/warehouse"
	"serac/internal/catalogdb"
	"serac/internal/cluster"
	"serac/internal/durable"
)

// serverFile has the id of the Postgres catalog that a data folder belongs to, and the server's name there. Under any
// other catalog, the folder's heap tables would be taken for dropped ones.
const serverFile = "server.id"

func (c *serveCommand) sharesCatalog() bool {
	return strings.HasPrefix(c.Catalog, "postgres://") || strings.HasPrefix(c.Catalog, "postgresql://")
}

// openDatabase opens the database with Serac's own tables: catalog.db, or a Postgres catalog.
func (c *serveCommand) openDatabase(ctx context.Context) (*sql.DB, error) {
	exists := func(name string) bool {
		_, err := os.Stat(c.path(name))
		return !errors.Is(err, fs.ErrNotExist)
	}
	switch shared := c.sharesCatalog(); {
	case shared && exists("catalog.db"):
		return nil, fmt.Errorf("%s keeps its catalog in catalog.db; leave out --catalog, or choose a new --data-dir",
			c.DataDir)
	case shared:
		return catalogdb.OpenShared(ctx, c.Catalog)
	case exists(serverFile):
		return nil, fmt.Errorf("%s belongs to a Postgres catalog; name that with --catalog, or choose a new --data-dir",
			c.DataDir)
	default:
		return catalogdb.Open(ctx, c.path("catalog.db"))
	}
}

// openCatalog also returns this server's membership if others may share the catalog, and otherwise nil.
func (c *serveCommand) openCatalog(
	ctx context.Context, db *sql.DB, files *warehouse.Warehouse,
) (*catalog.Catalog, *cluster.Member, error) {
	tables := catalog.New(db, files)
	if !c.sharesCatalog() {
		return tables, nil, tables.Connect(ctx, c.Catalog)
	}
	name, err := c.serverName(ctx, db)
	if err != nil {
		return nil, nil, err
	}
	member, err := cluster.Join(ctx, db, name, c.LeaseTime)
	if err != nil {
		return nil, nil, err
	}
	if err := checkSharedWarehouse(ctx, db, files, len(member.Others()) > 0); err != nil {
		return nil, nil, errors.Join(err, member.Close())
	}
	return tables, member, nil
}

// serverName returns this server's name in a Postgres catalog. It chooses one at the first start.
func (c *serveCommand) serverName(ctx context.Context, db *sql.DB) (string, error) {
	catalogID, err := catalogdb.SetOnce(ctx, db, "id", rand.Text())
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(c.path(serverFile))
	if errors.Is(err, fs.ErrNotExist) {
		host, _ := os.Hostname() // the random suffix alone makes the name unique
		content = fmt.Appendf(nil, "%s %s-%s\n", catalogID, host, strings.ToLower(rand.Text()[:6]))
		err = durable.WriteFile(c.path(serverFile), content)
	}
	if err != nil {
		return "", err
	}
	belongsTo, name, _ := strings.Cut(strings.TrimSpace(string(content)), " ")
	if belongsTo != catalogID || name == "" {
		return "", fmt.Errorf(
			"%s belongs to another Postgres catalog; name that with --catalog, or choose a new --data-dir", c.DataDir)
	}
	return name, nil
}

// checkSharedWarehouse refuses a server that could not take over the others' tables.
func checkSharedWarehouse(ctx context.Context, db *sql.DB, files *warehouse.Warehouse, inUse bool) error {
	const setting = "warehouse"
	own := files.Location("")
	shared, err := catalogdb.SetOnce(ctx, db, setting, own)
	if err != nil || shared == own {
		return err
	}
	if !inUse {
		const hasTables = `SELECT EXISTS (SELECT FROM iceberg_tables WHERE catalog_name = 'serac')`
		if err := db.QueryRowContext(ctx, hasTables).Scan(&inUse); err != nil {
			return err
		}
	}
	if inUse {
		return fmt.Errorf(
			"the catalog's warehouse is %s, and this server's is %s; give all servers the same --warehouse",
			shared, own)
	}
	return catalogdb.Set(ctx, db, setting, own)
}
