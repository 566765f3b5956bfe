package pool

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/task"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/scan"
	"serac/replication/source/mysql/internal/stream"
)

const (
	// A table is probed every probePause while a read has held its lock for longer than that.
	probePause = 200 * time.Millisecond
	// probeWait is how long a probe waits on MySQL, whose lock_wait_timeout is at least a second.
	probeWait = "250"
	// Every so many probes, the watcher looks whether the server still works on the reads.
	probesPerReport = 10
	// asideTimeout limits a probe or a kill.
	asideTimeout = 10 * time.Second

	queryTimedOut = 3024
)

// watcher cancels the reads of a table once a statement waits for their lock.
//
// An account that may only read cannot see such a statement. But the server grants no new lock ahead of it, which is
// why the application's queries queue behind it. So the watcher asks for the table's lock on another connection.
type watcher struct {
	pool *Pool

	mu    sync.Mutex
	holds map[*hold]bool
	// running is set while a goroutine probes.
	running bool
}

// hold is a read that has its table's lock.
type hold struct {
	table   *stream.Table
	comment string
	waiting source.Waiting
	since   time.Time
	cancel  context.CancelCauseFunc
}

// Watch runs work on a connection that holds a table's lock, and cancels it with source.ErrGaveWay for a statement that
// waits for that lock. The connection must be closed after an error.
//
// A query that runs for long and sends nothing is told to waiting now and then, so that it does not count as a stall.
func (p *Pool) Watch(
	ctx context.Context, conn *client.Conn, table *stream.Table, waiting source.Waiting,
	work func(context.Context) error,
) error {
	w := p.watcher
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	h := &hold{table: table, comment: conn.Comment, waiting: waiting, since: time.Now(), cancel: cancel}
	w.add(h)
	defer w.remove(h)
	stop := context.AfterFunc(ctx, func() {
		conn.Abort()
		task.Go(func() { w.kill(conn.Comment) })
	})
	err := work(ctx)
	if !stop() {
		return context.Cause(ctx)
	}
	return err
}

func (w *watcher) add(h *hold) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holds[h] = true
	if !w.running {
		w.running = true
		task.Go(w.run)
	}
}

func (w *watcher) remove(h *hold) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.holds, h)
}

// current returns the holds. If there are none, the caller must end its run.
func (w *watcher) current() []*hold {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running = len(w.holds) > 0
	return slices.Collect(maps.Keys(w.holds))
}

func (w *watcher) run() {
	for round := 1; ; round++ {
		time.Sleep(probePause)
		holds := w.current()
		if len(holds) == 0 {
			return
		}
		probed := map[*stream.Table]bool{}
		for _, h := range holds {
			if probed[h.table] || time.Since(h.since) < probePause {
				continue
			}
			probed[h.table] = true
			if w.isWanted(h.table) {
				w.giveWay(h.table)
			}
		}
		if round%probesPerReport == 0 {
			w.reportRunning(holds)
		}
	}
}

func (w *watcher) giveWay(table *stream.Table) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for h := range w.holds {
		if h.table == table {
			h.cancel(source.ErrGaveWay)
		}
	}
}

// isWanted reports whether a statement waits for the table's lock. A probe that fails tells nothing.
func (w *watcher) isWanted(table *stream.Table) (wanted bool) {
	w.aside("look for statements that wait for a read", func(ctx context.Context, conn *client.Conn) error {
		probe := strings.Replace(scan.LockSQL(table), "SELECT", "SELECT /*+ MAX_EXECUTION_TIME("+probeWait+") */", 1)
		if conn.MariaDB {
			probe = "SET STATEMENT lock_wait_timeout = 0 FOR " + scan.LockSQL(table)
		}
		err := conn.Exec(ctx, probe)
		wanted = client.HasCode(err, mysql.ER_LOCK_WAIT_TIMEOUT, queryTimedOut)
		if wanted {
			return nil
		}
		return err
	})
	return wanted
}

// process is a session as the server lists it. Any account may see and end its own.
type process struct {
	id           int64
	state, query string
}

func listProcesses(ctx context.Context, conn *client.Conn) (processes []process, _ error) {
	const idColumn, stateColumn, queryColumn = 0, 6, 7
	rows, err := conn.Query(ctx, "SHOW PROCESSLIST")
	for _, listed := range rows {
		if len(listed) <= queryColumn {
			return nil, client.ErrProtocol
		}
		id := client.Number(listed[idColumn])
		processes = append(processes, process{id: id, state: listed[stateColumn], query: listed[queryColumn]})
	}
	return processes, err
}

// findProcess returns the one whose query starts with a comment, or nil.
func findProcess(processes []process, comment string) *process {
	if i := slices.IndexFunc(processes, func(p process) bool { return strings.HasPrefix(p.query, comment) }); i >= 0 {
		return &processes[i]
	}
	return nil
}

// sendingStates are those of a session that waits for the network, on MySQL and on MariaDB.
var sendingStates = []string{"Sending to client", "Writing to net"}

// reportRunning tells of the long reads that the server is working on.
func (w *watcher) reportRunning(holds []*hold) {
	if !slices.ContainsFunc(holds, func(h *hold) bool { return time.Since(h.since) > probesPerReport*probePause }) {
		return
	}
	var processes []process
	w.aside("look at the reads", func(ctx context.Context, conn *client.Conn) (err error) {
		processes, err = listProcesses(ctx, conn)
		return err
	})
	// Under the mutex, no read hears anything after its end.
	w.mu.Lock()
	defer w.mu.Unlock()
	for h := range w.holds {
		if p := findProcess(processes, h.comment); p != nil && !slices.Contains(sendingStates, p.state) {
			h.waiting(h.table.Index, "")
		}
	}
}

// kill ends the session whose query starts with a comment. The server only notices a closed connection when it has
// something to send, and a digest has nothing until its end.
func (w *watcher) kill(comment string) {
	w.aside("end a cancelled read", func(ctx context.Context, conn *client.Conn) error {
		processes, err := listProcesses(ctx, conn)
		running := findProcess(processes, comment)
		if running == nil {
			return err
		}
		err = conn.Exec(ctx, "KILL "+strconv.FormatInt(running.id, 10))
		if client.HasCode(err, mysql.ER_NO_SUCH_THREAD) {
			return nil
		}
		return err
	})
}

func (w *watcher) aside(purpose string, work func(context.Context, *client.Conn) error) {
	ctx, cancel := context.WithTimeout(context.Background(), asideTimeout)
	defer cancel()
	err := w.pool.lendAside(ctx, func(conn *client.Conn) error { return work(ctx, conn) })
	if err != nil {
		slog.Debug("could not "+purpose, "cause", err)
	}
}
