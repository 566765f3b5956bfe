package query

import "context"

func (t *table) openMembers(context.Context, bool) error { return nil }
