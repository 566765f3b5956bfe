// Package layout forwards to package iceberg until its code has moved here.
package layout

import "serac/iceberg"

// Layout is moving here.
type Layout = iceberg.Layout

// Field is moving here.
type Field = iceberg.Term

// Fields is moving here.
type Fields = iceberg.Terms

// Transform is moving here.
type Transform = iceberg.Transform

// Identity is moving here.
const Identity = iceberg.Identity

// Year is moving here.
const Year = iceberg.Year

// Month is moving here.
const Month = iceberg.Month

// Day is moving here.
const Day = iceberg.Day

// Hour is moving here.
const Hour = iceberg.Hour

// Bucket is moving here.
const Bucket = iceberg.Bucket

// Truncate is moving here.
const Truncate = iceberg.Truncate
