package mysql

import (
	"flag"
	"testing"
)

var wholeMySQL = flag.Bool("mysql", false, "run all tests of MySQL, on the server that MYSQL_VERSION names")

// TestMySQL has the tests that can share a server. The first few are part of every run.
func TestMySQL(t *testing.T) {
	t.Parallel()
	const shortSuite = 6
	env := startEnvironment(t)
	for i, test := range []struct {
		name string
		run  func(*mysqlPair)
	}{
		{"Types", mysqlTypes}, {"Evolution", mysqlEvolution},
		{"UnseenChanges", mysqlUnseenChanges}, {"Refusals", mysqlRefusals},
		{"Fixes", mysqlFixes}, {"OddBytes", mysqlOddBytes},
		{"Charsets", mysqlCharsets}, {"JSON", mysqlJSON}, {"ZeroDates", mysqlZeroDates},
		{"Keys", mysqlKeys}, {"Rewrites", mysqlRewrites},
		{"TablesComeAndGo", mysqlTablesComeAndGo}, {"Cascades", mysqlCascades},
		{"XA", mysqlXA}, {"Compression", mysqlCompression},
		{"Options", mysqlOptions}, {"Settings", mysqlSettings},
		{"CopiesUnderLoad", mysqlCopiesUnderLoad}, {"LockTimesOut", mysqlLockTimesOut},
		{"AlteredWhileCopying", mysqlAlteredWhileCopying},
	} {
		if i < shortSuite || *wholeMySQL {
			t.Run(test.name, func(t *testing.T) { test.run(env.newPair(t)) })
		}
	}
}

func needWholeMySQL(t *testing.T) {
	if !*wholeMySQL {
		t.Skip("make test-mysql runs this")
	}
}
