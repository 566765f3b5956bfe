package testbed

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// PostgresPassword is the superuser's.
const PostgresPassword = "publisher-secret"

// Postgres is a throw-away cluster with wal_level = logical, UTF-8 and the C locale.
type Postgres struct {
	*Process
	Port int

	t        testing.TB
	dir      string
	settings []string
	owner    *syscall.Credential
}

// templates has, for each initdb program, the data folder that it made. A copy of that takes a tenth of the time.
var templates = struct {
	sync.Mutex
	byProgram map[string]fs.FS
}{byProgram: map[string]fs.FS{}}

// StartPostgres makes and starts a cluster, from a template, so all have the same system identifier.
// Each setting is "name=value".
func StartPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	p := newPostgres(t, settings)
	p.unpack(templateFiles(t))
	p.startUntilCleanup()
	return p
}

// unpack makes the data folder from a copy of one.
func (p *Postgres) unpack(files fs.FS) {
	data := filepath.Join(p.dir, "data")
	require.NoError(p.t, os.Mkdir(data, 0o700))
	require.NoError(p.t, os.CopyFS(data, files))
	require.NoError(p.t, fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, p.own(filepath.Join(data, path)))
	}))
}

// StartUnrelatedPostgres makes and starts a cluster with a system identifier of its own.
func StartUnrelatedPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := newPostgres(t, nil)
	p.initdb()
	p.startUntilCleanup()
	return p
}

func (p *Postgres) initdb() {
	require.NoError(p.t, os.WriteFile(filepath.Join(p.dir, "password"), []byte(PostgresPassword), 0o644))
	Output(p.t, p.command("initdb", "--pgdata=data", "--username=postgres", "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--locale=C", "--no-sync"))
}

func templateFiles(t testing.TB) fs.FS {
	program := Program(t, "postgres", "initdb")
	templates.Lock()
	defer templates.Unlock()
	if templates.byProgram[program] == nil {
		p := newPostgres(t, nil)
		p.initdb()
		templates.byProgram[program] = inMemory(t, filepath.Join(p.dir, "data"))
	}
	return templates.byProgram[program]
}

// inMemory returns a copy of a folder that outlasts the test and leaves nothing on the disk.
func inMemory(t testing.TB, dir string) fs.FS {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	archive.RegisterCompressor(zip.Deflate, func(to io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(to, flate.NoCompression)
	})
	require.NoError(t, archive.AddFS(os.DirFS(dir)))
	require.NoError(t, archive.Close())
	files, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	require.NoError(t, err)
	return files
}

// own hands a file to the user that the server runs as.
func (p *Postgres) own(path string) error {
	if p.owner == nil {
		return nil
	}
	return os.Chown(path, int(p.owner.Uid), int(p.owner.Gid))
}

// Upgrade stops the cluster, runs pg_upgrade to a new one of the same release, and starts that in its place.
func (p *Postgres) Upgrade() {
	p.t.Helper()
	p.Stop(syscall.SIGINT)
	require.NoError(p.t, os.Rename(filepath.Join(p.dir, "data"), filepath.Join(p.dir, "old")))
	p.initdb()
	programs := filepath.Dir(Program(p.t, "postgres", "postgres"))
	port := strconv.Itoa(p.Port)
	const options = "-c wal_level=logical -c fsync=off"
	upgrade := p.command("pg_upgrade", "--old-datadir=old", "--new-datadir=data",
		"--old-bindir="+programs, "--new-bindir="+programs,
		"--old-port="+port, "--new-port="+port, "--old-options="+options, "--new-options="+options,
		"--username=postgres", "--link")
	upgrade.Env = append(os.Environ(), "PGPASSWORD="+PostgresPassword)
	Output(p.t, upgrade)
	p.Start()
}

// BackUpFiles restarts the cluster to copy its data folder, slots included. Restoring restarts it on that copy.
func (p *Postgres) BackUpFiles() (restore func()) {
	p.t.Helper()
	data := filepath.Join(p.dir, "data")
	p.Stop(syscall.SIGINT)
	files := inMemory(p.t, data)
	p.Start()
	return func() {
		p.Stop(syscall.SIGQUIT)
		require.NoError(p.t, os.RemoveAll(data))
		p.unpack(files)
		p.Start()
	}
}

// StartStandby makes and starts a physical standby, with a new slot on p.
func (p *Postgres) StartStandby(slot string, settings ...string) *Postgres {
	p.t.Helper()
	standby := newPostgres(p.t, settings)
	Output(p.t, standby.command("pg_basebackup", "--pgdata=data", "--dbname="+p.URL("postgres"),
		"--write-recovery-conf", "--create-slot", "--slot="+slot,
		"--checkpoint=fast", "--no-sync"))
	standby.startUntilCleanup()
	return standby
}

func newPostgres(t testing.TB, settings []string) *Postgres {
	// t.TempDir's parent folder is closed to other users.
	dir, err := os.MkdirTemp("", "serac-postgres-")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	p := &Postgres{Port: FreePorts(t, 1)[0], t: t, dir: dir, settings: settings}
	if os.Getuid() == 0 {
		p.owner = nobody(t)
	}
	require.NoError(t, p.own(dir))
	return p
}

func (p *Postgres) startUntilCleanup() {
	p.Start()
	// Postgres passes this signal on to its children, as it could not SIGKILL.
	p.t.Cleanup(func() { p.Stop(syscall.SIGQUIT) })
}

// nobody stands in for root, as whom Postgres does not run.
func nobody(t testing.TB) *syscall.Credential {
	account, err := user.Lookup("nobody")
	require.NoError(t, err)
	uid, err := strconv.Atoi(account.Uid)
	require.NoError(t, err)
	gid, err := strconv.Atoi(account.Gid)
	require.NoError(t, err)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(Program(p.t, "postgres", program), args...)
	command.Dir = p.dir
	command.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner}
	return command
}

// Start starts the cluster again after a Stop.
func (p *Postgres) Start() {
	p.t.Helper()
	args := []string{"-D", "data", "-p", strconv.Itoa(p.Port)}
	for _, setting := range append([]string{
		"listen_addresses=127.0.0.1", "unix_socket_directories=", "wal_level=logical", "fsync=off", "timezone=UTC",
		"max_replication_slots=40", "max_wal_senders=40", "max_slot_wal_keep_size=10GB",
	}, p.settings...) {
		args = append(args, "-c", setting)
	}
	p.Process = Start(p.t, p.command("postgres", args...), filepath.Join(p.dir, "log"), func() bool {
		return Answers(p.URL("postgres"))
	})
}

// WriteFile puts a private file into the data folder.
func (p *Postgres) WriteFile(name string, content []byte) {
	path := filepath.Join(p.dir, "data", name)
	require.NoError(p.t, os.WriteFile(path, content, 0o600))
	require.NoError(p.t, p.own(path))
}

// URL logs in to a database as the superuser, here or else on the other servers.
func (p *Postgres) URL(database string, others ...*Postgres) string {
	hosts := fmt.Sprint("127.0.0.1:", p.Port)
	for _, other := range others {
		hosts += fmt.Sprint(",127.0.0.1:", other.Port)
	}
	return fmt.Sprintf("postgres://postgres:%s@%s/%s?sslmode=disable", PostgresPassword, hosts, database)
}

// Answers reports whether a login succeeds.
func Answers(url string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	return err == nil && conn.Close(ctx) == nil
}
