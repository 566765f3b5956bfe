package azure

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"serac/iceberg/store"
)

func TestTheMostSpecificSignatureIsTaken(t *testing.T) {
	origin := &url.URL{Host: "shop.dfs.core.windows.net"}
	vended := store.Properties{"adls.sas-token.other": "sig=other"}
	query, _ := vendedSignature(origin, vended)
	require.Empty(t, query)
	for _, suffix := range []string{"", ".shop", ".shop.dfs.core.windows.net"} {
		vended["adls.sas-token"+suffix] = "?se=2030-01-01T00:00:00Z&sig=" + suffix
		query, expires := vendedSignature(origin, vended)
		require.Equal(t, "se=2030-01-01T00:00:00Z&sig="+suffix, query)
		require.Equal(t, 2030, expires.Year())
	}
}
