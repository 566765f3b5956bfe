package duck

import (
	"strings"

	"serac/internal/pgerror"
	"serac/internal/tempspace"
)

// translations maps phrases in DuckDB's messages to Postgres's errors. The first that matches counts.
var translations = []struct{ phrase, code, message string }{
	{"ZSTD Decompression failure", pgerror.DataCorrupted, "a file of the query is damaged"},
	{"No space left on device", pgerror.DiskFull, "the data folder's disk is full"},
	{"More than one row returned by a subquery", pgerror.CardinalityViolation,
		"more than one row returned by a subquery used as an expression"},
	{"Max expression depth", pgerror.StatementTooComplex, "the statement is nested too deeply"},
	{"Maximum recursion depth", pgerror.StatementTooComplex, "the statement is nested too deeply"},
	{"memory exhausted", pgerror.StatementTooComplex, "the statement is nested too deeply"},
	{"of INT16", pgerror.NumericValueOutOfRange, "smallint out of range"},
	{"of INT32", pgerror.NumericValueOutOfRange, "integer out of range"},
	{"of INT64", pgerror.NumericValueOutOfRange, "bigint out of range"},
	{"Date out of range", pgerror.DatetimeFieldOverflow, "date out of range"},
	{"imestamp", pgerror.DatetimeFieldOverflow, "timestamp out of range"},
	{"Out of Range Error", pgerror.NumericValueOutOfRange, "value out of range"},
	{"Conversion Error", pgerror.NumericValueOutOfRange, "value out of range"},
	{"Not implemented Error", pgerror.FeatureNotSupported, "this form of query is not supported yet"},
	{"window functions are not allowed", pgerror.FeatureNotSupported, "this form of query is not supported yet"},
	{"Binder Error", pgerror.FeatureNotSupported, "this form of query is not supported yet"},
	{"IO Error", pgerror.IOError, "could not read or write a file of the query"},
}

func translateError(message string) error {
	// Later lines quote the generated SQL.
	message, _, _ = strings.Cut(message, "\n")
	if strings.Contains(message, "Out of Memory Error: failed to offload") {
		return shortage{tempspace.ErrLimit()}
	}
	if strings.Contains(message, "Out of Memory Error") {
		return shortage{pgerror.New(pgerror.OutOfMemory, "out of memory for queries").WithDetail("%s", message).
			WithHint("Make the statement smaller, or raise --query-memory.")}
	}
	for _, t := range translations {
		if strings.Contains(message, t.phrase) && (t.code != pgerror.DatetimeFieldOverflow || isAboutValues(message)) {
			report := pgerror.New(t.code, "%s", t.message).WithDetail("%s", message)
			if t.code == pgerror.DataCorrupted || t.code == pgerror.IOError {
				report.Hint = "If a replica has lost a file, serac.verify finds it, and serac.resync mends it."
			}
			return report
		}
	}
	return pgerror.New(pgerror.InternalError, "the query failed: %s", message)
}

func isAboutValues(message string) bool {
	return strings.HasPrefix(message, "Conversion Error") || strings.HasPrefix(message, "Out of Range Error")
}
