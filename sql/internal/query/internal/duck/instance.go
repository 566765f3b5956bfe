package duck

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"

	"serac/internal/pgerror"
	"serac/internal/task"
)

// restartTimeout is how long a new connection waits for those of a failed instance to end.
const restartTimeout = 10 * time.Second

// instance is the DuckDB that a Database runs on.
//
// After a fatal error, such as a checkpoint on a full disk, DuckDB refuses every query until it is opened again. So all
// queries are ended, and the next connection opens it. It then replays its log, as it does after a crash.
type instance struct {
	path, spillDir string
	dataDirs       []string
	memoryBytes    int64
	// spillBytes is 0 until the limit on temporary files is known.
	spillBytes atomic.Int64

	mu          sync.Mutex
	handle      capi.Database
	connections int
	failed      bool
}

func (i *instance) open() error {
	var config capi.Config
	defer capi.DestroyConfig(&config)
	if capi.CreateConfig(&config) == capi.StateError {
		return errors.New("configure DuckDB: out of memory")
	}
	settings := map[string]string{
		"memory_limit":                 fmt.Sprintf("%dB", i.memoryBytes),
		"temp_directory":               i.spillDir,
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		"allow_community_extensions":   "false",
		"allow_persistent_secrets":     "false",
	}
	if limit := i.spillBytes.Load(); limit > 0 {
		settings["max_temp_directory_size"] = fmt.Sprintf("%dB", limit)
	}
	for name, value := range settings {
		if capi.SetConfig(config, name, value) == capi.StateError {
			return fmt.Errorf("configure DuckDB: cannot set %s to %q", name, value)
		}
	}
	var message string
	if capi.OpenExt(i.path, &i.handle, config, &message) == capi.StateError {
		return fmt.Errorf("start DuckDB: %s", message)
	}
	if err := i.prepare(); err != nil {
		capi.Close(&i.handle)
		return fmt.Errorf("set up DuckDB: %w", err)
	}
	return nil
}

func (i *instance) prepare() error {
	allowed := Quote(i.spillDir)
	for _, dir := range i.dataDirs {
		allowed += ", " + Quote(dir)
	}
	conn, err := i.newConnection()
	if err != nil {
		return err
	}
	defer capi.Disconnect(&conn)
	if err := registerCallbacks(conn); err != nil {
		return err
	}
	var result capi.Result
	defer capi.DestroyResult(&result)
	if capi.Query(conn, `SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';
		SET allowed_configs = ['max_temp_directory_size']; SET allowed_directories = [`+allowed+`];
		SET enable_external_access = false; SET lock_configuration = true`, &result) == capi.StateError {
		return errors.New(capi.ResultError(&result))
	}
	return nil
}

func (i *instance) newConnection() (conn capi.Connection, err error) {
	if capi.Connect(i.handle, &conn) == capi.StateError {
		err = errors.New("cannot connect to DuckDB")
	}
	return conn, err
}

// connect returns a connection that must be given to disconnect.
func (i *instance) connect() (capi.Connection, error) {
	deadline := time.Now().Add(restartTimeout)
	i.mu.Lock()
	defer i.mu.Unlock()
	for i.failed && i.connections > 0 {
		if time.Now().After(deadline) {
			return capi.Connection{}, pgerror.New(pgerror.IOError, "the query engine is restarting").
				WithHint("Try again.")
		}
		i.mu.Unlock()
		time.Sleep(pollPeriod)
		i.mu.Lock()
	}
	if i.failed {
		capi.Close(&i.handle)
		if err := i.open(); err != nil {
			return capi.Connection{}, translateError(err.Error())
		}
		i.failed = false
	}
	conn, err := i.newConnection()
	if err != nil {
		return conn, err
	}
	i.connections++
	return conn, nil
}

func (i *instance) disconnect(conn *capi.Connection) {
	capi.Disconnect(conn)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.connections--
}

// markFailed marks the instance as failed, and reports whether this call is the first to do so.
func (i *instance) markFailed() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	isFirst := !i.failed
	i.failed = true
	return isFirst
}

func (i *instance) close() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.failed = false
	capi.Close(&i.handle)
}

// restartIfFatal marks the instance as failed and stops its queries if an error message of DuckDB is fatal. Call it
// with every such message, while the connection that got it is still open.
func (db *Database) restartIfFatal(message string) {
	if !strings.HasPrefix(message, "FATAL Error") || !db.instance.markFailed() {
		return
	}
	cause := pgerror.From(translateError(message), pgerror.InternalError)
	slog.Error("restarting the query engine", "error", cause.Explained())
	for _, t := range db.admission.openTurns() {
		// A running query stops only once it has come back from DuckDB, and the caller may be one.
		task.Go(func() { t.stop(new(*cause)) })
	}
}
