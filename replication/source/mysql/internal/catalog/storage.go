package catalog

import (
	"context"
	"slices"

	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/statement"
)

// Partitioning is how a table's rows are divided. It is zero for a table without partitions.
type Partitioning struct {
	// Method is such as RANGE or LIST COLUMNS, and Expression is what it goes by.
	Method     string      `json:"method"`
	Expression string      `json:"expression"`
	Partitions []Partition `json:"partitions"`
}

// Partition is one of a Partitioning.
type Partition struct {
	Name string `json:"name"`
	// Bound is the upper limit of a range, or a list of values, as SQL.
	Bound string `json:"bound,omitempty"`
}

// Equals compares all fields.
func (p Partitioning) Equals(other Partitioning) bool {
	return p.Method == other.Method && p.Expression == other.Expression && slices.Equal(p.Partitions, other.Partitions)
}

// CreationTimes returns Definition.Created for the published tables, by their folded names.
func (s *Selection) CreationTimes(ctx context.Context, conn *client.Conn) (map[statement.Name]string, error) {
	times := map[statement.Name]string{}
	err := s.each(ctx, conn, "CAST(CREATE_TIME AS CHAR)", "TABLES", "", func(name statement.Name, values []string) {
		times[s.server.FoldName(name)] = values[0]
	})
	return times, err
}

// readStorage fills in Created and Partitioning. MariaDB opens each table for these.
func (s *Selection) readStorage(ctx context.Context, conn *client.Conn, all Definitions) error {
	times, err := s.CreationTimes(ctx, conn)
	if err != nil {
		return err
	}
	for name, d := range all {
		d.Created = times[name]
	}
	const columns = "PARTITION_METHOD, PARTITION_EXPRESSION, PARTITION_NAME, PARTITION_DESCRIPTION"
	const onePerPartition = "AND PARTITION_NAME IS NOT NULL AND coalesce(SUBPARTITION_ORDINAL_POSITION, 1) = 1 " +
		"ORDER BY PARTITION_ORDINAL_POSITION"
	return s.each(ctx, conn, columns, "PARTITIONS", onePerPartition, func(name statement.Name, v []string) {
		d := all[s.server.FoldName(name)]
		if d == nil {
			return
		}
		d.Partitioning.Method = v[0]
		d.Partitioning.Expression = v[1]
		d.Partitioning.Partitions = append(d.Partitioning.Partitions, Partition{Name: v[2], Bound: v[3]})
	})
}
