package bench

import (
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"serac/internal/testbed"
	"serac/regress/harness"
)

const tpchRuns = 3

var tpchTables = []string{"region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"}

// tpchSettings keep all of the publisher's data and hash tables in memory, and let a query use every core.
var tpchSettings = []string{
	"shared_buffers=3GB", "work_mem=256MB", "maintenance_work_mem=1GB",
	"effective_cache_size=8GB", "random_page_cost=1.1",
	"max_wal_size=16GB", "checkpoint_timeout=1h", "autovacuum=off", "jit=off",
	fmt.Sprint("max_parallel_workers_per_gather=", runtime.NumCPU()),
	fmt.Sprint("max_parallel_workers=", runtime.NumCPU()),
	fmt.Sprint("max_worker_processes=", runtime.NumCPU()+8),
}

var tpchUntuned = flag.Bool("untuned", false, "leave the publisher of the TPC-H benchmark at its default settings")

// timedRows are a query's rows as text, and how long the client waited for them.
type timedRows struct {
	Rows [][]string
	Took time.Duration
}

type answerer func(query string) timedRows

// BenchmarkTPCH requires Postgres's answers to the 22 queries at scale 1, and prints the best of a few runs of each.
func BenchmarkTPCH(b *testing.B) {
	if *tpchUntuned {
		tpchSettings = nil
	}
	folder := b.TempDir()
	testbed.Output(b,
		exec.Command(testbed.Program(b, "tpch", "tpchgen-cli"), "csv", "--scale-factor=1", "--output-dir", folder))
	p := replicateTPCH(b, folder)
	queries, duckdb := startPlainDuckDB(b, folder)
	require.Len(b, queries, 22)
	engines := []answerer{answererAt(b, p.Publisher), duckdb, answererAt(b, p.Serac.URL())}

	fmt.Printf("%d cores. Postgres %s: %s\n",
		runtime.NumCPU(), p.OnPublisher("SHOW server_version"), strings.Join(tpchSettings, " "))
	fmt.Printf("%-8s %9s %9s %9s\n", "ms", "Postgres", "DuckDB", "Serac")
	const line = "%-8s %9.0f %9.0f %9.0f\n"
	means := []float64{1, 1, 1}
	for i, query := range queries {
		name := fmt.Sprint("Q", i+1)
		best := timeQuery(b, name, query, engines)
		fmt.Printf(line, name, best[0], best[1], best[2])
		for engine, milliseconds := range best {
			means[engine] *= math.Pow(milliseconds, 1/float64(len(queries)))
		}
	}
	fmt.Printf(line, "Geomean", means[0], means[1], means[2])
	fmt.Printf("Postgres / Serac = %.1f (target: 10 or more)\n", means[0]/means[2])
	fmt.Printf("Serac / DuckDB = %.2f (target: 1.5 or less)\n", means[2]/means[1])
}

// timeQuery lets Postgres, DuckDB and Serac take turns, so that other load on the machine slows all alike.
func timeQuery(b *testing.B, name, query string, engines []answerer) (bestMilliseconds []float64) {
	bestMilliseconds = []float64{math.Inf(1), math.Inf(1), math.Inf(1)}
	for range tpchRuns {
		var answers []timedRows
		for i, ask := range engines {
			answers = append(answers, ask(query))
			bestMilliseconds[i] = min(bestMilliseconds[i], answers[i].Took.Seconds()*1000)
		}
		require.NotEmpty(b, answers[0].Rows, name)
		requireAlike(b, answers[0].Rows, answers[1].Rows, name+" on DuckDB")
		require.Equal(b, answers[0].Rows, answers[2].Rows, name+" on Serac")
	}
	return bestMilliseconds
}

// requireAlike allows for DuckDB's lack of char(n), and for its division in floating point.
func requireAlike(b *testing.B, wanted, got [][]string, name string) {
	require.Len(b, got, len(wanted), name)
	for i, row := range wanted {
		for j, text := range row {
			if number, err := strconv.ParseFloat(text, 64); err == nil {
				other, err := strconv.ParseFloat(got[i][j], 64)
				require.NoError(b, err, name)
				require.InDelta(b, number, other, math.Abs(number)*1e-12, name)
			} else {
				require.Equal(b, strings.TrimRight(text, " "), strings.TrimRight(got[i][j], " "), name)
			}
		}
	}
}

// replicateTPCH makes the change after the copy, so that it reaches Serac through the stream.
func replicateTPCH(b *testing.B, folder string) *harness.Pair {
	p := harness.NewPair(b, testbed.StartPostgres(b, tpchSettings...), nil)
	publisher := harness.Connect(b, p.Publisher).PgConn()
	runFile := func(name string) {
		script, err := os.ReadFile(filepath.Join("tpch", name))
		require.NoError(b, err)
		require.NoError(b, publisher.Exec(b.Context(), string(script)).Close())
	}
	runFile("tables.sql")
	for _, table := range tpchTables {
		rows, err := os.Open(filepath.Join(folder, table+".csv"))
		require.NoError(b, err)
		_, err = publisher.CopyFrom(b.Context(), rows, "COPY "+table+" FROM STDIN (FORMAT csv, HEADER)")
		require.NoError(b, err)
		require.NoError(b, rows.Close())
	}
	runFile("indexes.sql")
	p.OnPublisher("CREATE PUBLICATION pub FOR ALL TABLES")
	p.Subscribe()
	p.Sync()
	runFile("change.sql")
	p.OnPublisher("VACUUM ANALYZE")
	p.OnPublisher("CHECKPOINT")
	p.Sync()
	require.Regexp(b, `of [1-9]\d* delete files`, p.OnSerac("EXPLAIN SELECT count(*) FROM lineitem"))
	return p
}

func answererAt(b *testing.B, url string) answerer {
	conn := harness.Connect(b, url).PgConn()
	return func(query string) timedRows {
		began := time.Now()
		results, err := conn.Exec(b.Context(), query).ReadAll()
		took := time.Since(began)
		require.NoError(b, err, query)
		return timedRows{Rows: textsOf(results[0]), Took: took}
	}
}

func textsOf(result *pgconn.Result) [][]string {
	texts := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			texts[i] = append(texts[i], string(value))
		}
	}
	return texts
}

func startPlainDuckDB(b *testing.B, folder string) (queries []string, duckdb answerer) {
	command := exec.Command(testbed.Program(b, "tpch", "python3"), filepath.Join("tpch", "plain_duckdb.py"), folder)
	requests, replies := harness.ServeJSON(b, command)
	require.NoError(b, replies.Decode(&queries))
	return queries, func(query string) (a timedRows) {
		require.NoError(b, requests.Encode(query))
		require.NoError(b, replies.Decode(&a))
		return a
	}
}
