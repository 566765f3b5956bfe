package chunk

import (
	"fmt"
	"math"

	"serac/replication/source"
	"serac/replication/source/postgres/internal/fingerprint"
	"serac/replication/source/postgres/internal/quote"
)

// mostChunkPages bounds a chunk where the statistics promise fewer rows than there are. It is 256 MB of usual pages.
const mostChunkPages = 32 << 10

// pageRange has the rows in some pages of a table, or of a partition. A row only leaves its page by an update, which
// the stream shows, or with a new file.
//
// Partitions are read through the root, since the role may have no privilege on them. Their constraint lets Postgres
// pass over the others. Where that does not work, as for a hash, all leaves under a partitioned table are read
// together, the same pages of each.
type pageRange struct {
	// Node is the table or partition. Members has its leaves, and all the tables between them and the root.
	Node    uint32   `json:"node"`
	Members []uint32 `json:"members"`
	// Stamp has the mark of each member.
	Stamp string `json:"stamp"`
	// First is included, and End is not.
	First int64 `json:"first"`
	End   int64 `json:"end"`
	// Density is a guess at the rows for each page.
	Density float64 `json:"density"`
}

// markSQL changes when a table, named member, gets a new file, and when it is attached or detached.
const markSQL = `concat(pg_relation_filenode(member), '/',
	(SELECT i.xmin FROM pg_inherits i JOIN pg_partitioned_table ON partrelid = inhparent WHERE inhrelid = member))`

const pageStampQuery = `SELECT string_agg(` + markSQL + `, ' ' ORDER BY n)
	FROM unnest(%s) WITH ORDINALITY members (member, n)`

// byPage leaves the planner no other way than a TID range scan.
const byPage = byIndex + "SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off; "

func (p *pageRange) access(table *fingerprint.Table, inRegions string) access {
	a := access{
		lock:      byPage + "SELECT FROM ONLY " + quote.Name(table.Schema, table.Name) + " LIMIT 0; ",
		condition: allOf(fmt.Sprintf("ctid >= '(%d,0)' AND ctid < '(%d,0)'", p.First, p.End), inRegions),
		stamp:     fmt.Sprintf(pageStampQuery, quote.OIDs(p.Members)),
		planned:   p.Stamp,
	}
	if table.Partitioned {
		// pg_partition_tree locks the node and all beneath it, and asks for no privilege.
		a.lock += fmt.Sprintf("SELECT count(*) FROM pg_partition_tree(%d::oid); ", p.Node)
		a.condition += " AND tableoid = ANY (" + quote.OIDs(p.Members) + ")"
		a.constraint = fmt.Sprintf("pg_get_partition_constraintdef(%d::oid)", p.Node)
	}
	return a
}

func cutPages(s scope, rows int64) (_ source.Chunk, rest source.Range) {
	whole := *s.Pages
	pages := int64(min(math.Ceil(float64(rows)/whole.Density), mostChunkPages))
	head := whole
	head.End = min(whole.First+pages, whole.End)
	if head.End < whole.End {
		tail := whole
		tail.First = head.End
		rest = scope{Regions: s.Regions, Pages: &tail}.encode()
	}
	return source.Chunk{
		Range: scope{Regions: s.Regions, Pages: &head}.encode(),
		Rows:  int64(math.Ceil(float64(head.End-head.First) * whole.Density)),
	}, rest
}
