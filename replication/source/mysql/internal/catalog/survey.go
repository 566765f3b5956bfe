package catalog

import (
	"context"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
)

// Probe is what information_schema does not tell about a table, and only an attempt to use it does.
type Probe struct {
	Missing, Unreadable bool
	// Cascades names the foreign keys that change the table's rows. MariaDB's information_schema hides those from an
	// account that may only read.
	Cascades []string
}

// Equals compares all fields.
func (p Probe) Equals(other Probe) bool {
	return p.Missing == other.Missing && p.Unreadable == other.Unreadable && slices.Equal(p.Cascades, other.Cascades)
}

// HasLoggedCascades is the value for Fingerprint.Cascades.
func (p Probe) HasLoggedCascades(server *publisher.Server) bool {
	return len(p.Cascades) > 0 && server.LogsCascades()
}

// ProbeTable opens a table. That makes it wait for an ALTER which is under way: the server logs such a statement before
// information_schema shows its effect.
func ProbeTable(ctx context.Context, conn *client.Conn, name statement.Name) (Probe, error) {
	cascades, err := openTable(ctx, conn, QuoteTable(name))
	p := Probe{
		Missing:    client.HasCode(err, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR),
		Unreadable: client.IsDenied(err),
		Cascades:   cascades,
	}
	if p.Missing || p.Unreadable {
		return p, nil
	}
	return p, err
}

func openTable(ctx context.Context, conn *client.Conn, table string) (cascades []string, _ error) {
	shown, err := conn.QueryRow(ctx, "SHOW CREATE TABLE "+table)
	if err != nil {
		return nil, err
	}
	return statement.Cascades(shown[1]), conn.Validate(ctx, "SELECT * FROM "+table)
}

// Survey is the definition and a probe of each published table.
type Survey struct {
	Definitions Definitions
	Probes      map[statement.Name]Probe
}

// Survey probes each table before it reads its definition. So the result shows every statement that was logged before
// the call, and perhaps later ones. It goes on until no table has appeared that it has not probed.
func (s *Selection) Survey(ctx context.Context, conn *client.Conn) (Survey, error) {
	probes := map[statement.Name]Probe{}
	isNew := func(name statement.Name) bool {
		_, probed := probes[name]
		return !probed
	}
	definitions, err := s.readTables(ctx, conn)
	if err != nil {
		return Survey{}, err
	}
	for {
		for name, d := range definitions {
			if !isNew(name) && !probes[name].Missing {
				continue
			}
			if probes[name], err = ProbeTable(ctx, conn, d.Name); err != nil {
				return Survey{}, err
			}
		}
		definitions, err = s.Definitions(ctx, conn)
		if err != nil {
			return Survey{}, err
		}
		if !slices.ContainsFunc(definitions.Names(), isNew) {
			return Survey{Definitions: definitions, Probes: probes}, s.readStorage(ctx, conn, definitions)
		}
	}
}
