package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"serac/iceberg/cache"
	"serac/iceberg/warehouse"
	"serac/internal/task"

	"github.com/gofrs/flock"

	"serac/internal/catalogdb"
	"serac/internal/tempspace"
	"serac/replication"
	"serac/server"
	"serac/server/monitor"
	"serac/server/rest"
	"serac/sql"
	"serac/staging"
)

type serveCommand struct {
	DataDir        string        `default:"serac-data" type:"path" help:"Folder for the catalog, staging and the default warehouse."`
	Listen         string        `default:"127.0.0.1:5433" help:"Address for Postgres clients."`
	Warehouse      string        `placeholder:"URL" help:"Where tables are stored: a folder, or a bucket at s3://, gs:// or azblob://. By default, warehouse/ in the data folder."`
	Catalog        string        `placeholder:"URL" help:"Where tables are listed: postgres://…, an Iceberg REST catalog's URL, or glue://. By default, catalog.db in the data folder."`
	LeaseTime      time.Duration `default:"10s" help:"Time after which other servers of a Postgres catalog take over from one that is silent."`
	SecretKeyFile  string        `type:"path" placeholder:"FILE" help:"Key that encrypts connection strings. By default, secret.key in the data folder."`
	HTTPListen     string        `name:"http-listen" placeholder:"ADDRESS" help:"Address for the Iceberg REST catalog, /metrics and /healthz. By default there is none."`
	LogFormat      string        `default:"text" enum:"text,json" help:"text or json."`
	LogLevel       slog.Level    `default:"info" help:"debug, info, warn or error."`
	CacheSize      size          `default:"10GB" help:"Disk space for the remote files that queries read."`
	StagingLimit   size          `placeholder:"SIZE" help:"Disk space for uncommitted changes, row indexes and temporary files. By default, 80% of the disk."`
	QueryMemory    size          `default:"1GB" help:"Memory that all queries share before they spill to disk."`
	MaxConnections int           `default:"100" help:"Most sessions at a time."`
	LoginTimeout   time.Duration `default:"30s" help:"Time that a client has to log in."`
	TLSCert        string        `name:"tls-cert" type:"path" placeholder:"FILE" help:"Certificate chain in PEM, with which clients can use TLS."`
	TLSKey         string        `name:"tls-key" type:"path" placeholder:"FILE" help:"The certificate's private key in PEM."`
	Clients        clientFlags   `embed:""`
}

func (c *serveCommand) Validate() error {
	if c.MaxConnections < 1 || c.LoginTimeout <= 0 {
		return errors.New("--max-connections and --login-timeout must be above zero")
	}
	if c.Catalog = strings.TrimSpace(c.Catalog); c.LeaseTime < time.Second {
		return errors.New("--lease-time must be at least 1s")
	}
	return nil
}

func (c *serveCommand) path(names ...string) string {
	return filepath.Join(append([]string{c.DataDir}, names...)...)
}

// Run wires the packages together from the bottom up, and closes them from the top down.
func (c *serveCommand) Run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	closing := func(release func() error) { err = errors.Join(err, release()) }
	c.setUpLog()

	tlsConfig, err := newTLSConfig(c.TLSCert, c.TLSKey)
	if err != nil {
		return err
	}
	lock, err := c.lockDataDir()
	if err != nil {
		return err
	}
	defer closing(lock.Unlock)
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another host:port with --listen", err)
	}
	warnIfUnencrypted(slog.Default(), listener.Addr(), tlsConfig)
	var routes lateRoutes
	stopHTTP, err := c.startHTTP(ctx, tlsConfig, &routes)
	if err != nil {
		return err
	}
	defer stopHTTP()
	db, err := c.awaitDatabase(ctx, listener.(*net.TCPListener), tlsConfig)
	if err != nil && ctx.Err() != nil {
		return nil // it was told to stop while it waited
	}
	if err != nil {
		return err
	}
	defer closing(db.Close)
	key, err := catalogdb.LoadKey(ctx, db, cmp.Or(c.SecretKeyFile, c.path("secret.key")))
	if err != nil {
		return err
	}
	warehouse, err := warehouse.Open(ctx, cmp.Or(c.Warehouse, c.path("warehouse")))
	if err != nil {
		return err
	}
	defer closing(warehouse.Close)
	defer inBackground(ctx, warehouse.AwaitStore)()
	cache, err := cache.New(warehouse, c.path("staging", "cache"), int64(c.CacheSize))
	if err != nil {
		return err
	}
	store, err := staging.Open(c.path("staging", "badger"), staging.Options{LimitBytes: int64(c.StagingLimit)})
	if err != nil {
		return err
	}
	defer closing(store.Close)
	tempSpace := tempspace.New(c.path("staging", "spill"), store.LimitBytes(), store.UsedBytes)
	warehouse.TempSpace = tempSpace
	catalog, member, err := c.openCatalog(ctx, db, warehouse)
	if err != nil {
		return err
	}
	defer closing(member.Close)
	launcher := replication.NewLauncher(db, key, catalog, store, member)
	database, err := sql.Open(ctx, sql.Config{
		DB: db, Member: member, Catalog: catalog, Cache: cache, Launcher: launcher,
		QueryMemoryBytes: int64(c.QueryMemory), SpillDir: c.path("staging", "spill"), HeapDir: c.path("heap"), Release: release(),
	})
	if err != nil {
		return err
	}
	defer closing(database.Close)
	if err := createSuperuser(ctx, database); err != nil {
		return err
	}
	mux := monitor.Routes(launcher)
	mux.Handle(rest.Root, rest.Handler(database, key, warehouse.ReaderProperties()))
	routes.routes.Store(mux)
	defer stopHTTP() // now that requests use the database, they must end before it is closed
	slog.Info("ready to accept connections", "address", listener.Addr().String(), "data", c.DataDir, "version", release())
	server.Serve(tempspace.ForClients(ctx, tempSpace), listener, database, c.Clients.limits(c.MaxConnections, c.LoginTimeout, tlsConfig))
	slog.Info("shutting down")
	return nil
}

// inBackground runs work until ctx ends or stop is called, which waits for it and may be called again.
func inBackground(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running task.Background
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (c *serveCommand) setUpLog() {
	if slog.SetLogLoggerLevel(c.LogLevel); c.LogFormat == "json" {
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: c.LogLevel})))
	}
}

func (c *serveCommand) lockDataDir() (*flock.Flock, error) {
	if err := os.MkdirAll(c.DataDir, 0o750); err != nil {
		return nil, err
	}
	lock := flock.New(c.path("serac.lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another Serac is running on %s; stop it, or choose another --data-dir", c.DataDir)
	}
	return lock, err
}

func createSuperuser(ctx context.Context, database *sql.Database) error {
	given := os.Getenv("SERAC_PASSWORD")
	password := cmp.Or(given, rand.Text())
	created, err := database.CreateSuperuser(ctx, password)
	if err == nil && created && given == "" {
		// The log goes to standard error, and this must stay out of it.
		_, err = fmt.Printf("The password of role %s is %s\nIt is shown only this once.\n", sql.Superuser, password)
	}
	return err
}
