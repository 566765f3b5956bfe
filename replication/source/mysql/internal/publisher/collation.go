package publisher

import (
	"context"

	"serac/replication/source/mysql/internal/convert"
)

// OfCollation returns the name of a collation's character set, and the set.
func (c *Charsets) OfCollation(ctx context.Context, collation uint16) (string, *convert.Charset, error) {
	name, err := c.nameOf(ctx, collation)
	if err != nil {
		return "", nil, err
	}
	charset, err := c.Get(ctx, name)
	return name, charset, err
}
