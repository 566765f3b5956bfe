package mysql

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFixesSuitAHostedService(t *testing.T) {
	for console, s := range map[string]state{
		"RDS":       {variables: map[string]string{"basedir": "/rdsdbbin/mysql-8.0.39.R1/"}},
		"Aurora":    {variables: map[string]string{"basedir": "/rdsdbbin/oscar/", "aurora_version": "3.08.0"}},
		"Cloud SQL": {version: "8.0.37-google"},
		"Azure":     {version: "8.0.39-azure"},
	} {
		findings := s.inspect()
		require.Len(t, findings, 4)
		for _, finding := range findings {
			require.Regexp(t, "^-- .*"+console, finding.Fix)
		}
	}
}

func TestRetentionOnRDSIsNeverShortened(t *testing.T) {
	require.Empty(t, inspectRetentionHours([][]string{{"720"}}))
	require.Regexp(t, "^CALL ", inspectRetentionHours([][]string{{""}})[0].Fix)
	require.Regexp(t, "^-- ", inspectRetentionHours(nil)[0].Fix)
}
