// Package command has a package for each family of statements, and the two that they share: resolve and tableoption.
//
// Their tests are all in this folder, since each test binary that links DuckDB takes seconds to build.
package command
