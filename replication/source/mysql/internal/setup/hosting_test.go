package setup

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serac/replication/source/mysql/internal/publisher"
)

func TestFixesSuitAHostedService(t *testing.T) {
	for console, s := range map[string]*publisher.Server{
		"RDS":       {Variables: map[string]string{"basedir": "/rdsdbbin/mysql-8.0.39.R1/"}},
		"Aurora":    {Variables: map[string]string{"basedir": "/rdsdbbin/oscar/", "aurora_version": "3.08.0"}},
		"Cloud SQL": {Version: "8.0.37-google"},
		"Azure":     {Version: "8.0.39-azure"},
	} {
		findings := checkServer(s)
		require.Len(t, findings, 4)
		for _, finding := range findings {
			require.Regexp(t, "^-- .*"+console, finding.Fix)
		}
	}
}

func TestRetentionOnRDSIsNeverShortened(t *testing.T) {
	require.Empty(t, checkRetentionHours([][]string{{"720"}}))
	require.Regexp(t, "^CALL ", checkRetentionHours([][]string{{""}})[0].Fix)
	require.Regexp(t, "^-- ", checkRetentionHours(nil)[0].Fix)
}
