// Package cache forwards to package iceberg until its code has moved here.
package cache

import "serac/iceberg"

// Cache is moving here.
type Cache = iceberg.Cache

// New is moving here.
var New = iceberg.NewCache

// ErrFull is moving here.
var ErrFull = iceberg.ErrCacheFull
