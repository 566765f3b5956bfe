package postgres

import "serac/replication/internal/source"

func suggestRoots([]relation) []source.Finding { return nil }
