package catalog

import (
	"context"

	"serac/replication/source"
	"serac/replication/source/mysql/internal/client"
	"serac/replication/source/mysql/internal/publisher"
	"serac/replication/source/mysql/internal/statement"
)

func selectOne(server *publisher.Server, name statement.Name) *Selection {
	s := NewSelection(server, source.Config{Publications: []string{name.Database}})
	s.narrowing = " AND TABLE_NAME = " + client.QuoteText(name.Table)
	return s
}

// ReadDefinition reads that of one table. It returns nil if there is none.
func ReadDefinition(
	ctx context.Context, server *publisher.Server, conn *client.Conn, name statement.Name,
) (*Definition, error) {
	all, err := selectOne(server, name).Definitions(ctx, conn)
	return all[server.FoldName(name)], err
}

// ReadSize asks for that of one table.
func ReadSize(ctx context.Context, server *publisher.Server, conn *client.Conn, name statement.Name) (Size, error) {
	sizes, err := selectOne(server, name).Sizes(ctx, conn)
	return sizes[server.FoldName(name)], err
}
