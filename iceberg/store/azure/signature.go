package azure

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"serac/iceberg/store"
)

// vendedSignature returns an account's shared access signature. Older catalogs name the account without its domain.
func vendedSignature(origin *url.URL, vended store.Properties) (query string, expires time.Time) {
	for _, suffix := range []string{"." + origin.Host, "." + accountOf(origin), ""} {
		query = strings.TrimPrefix(vended["adls.sas-token"+suffix], "?")
		if query == "" {
			continue
		}
		expires = store.Expiry(vended["adls.sas-token-expires-at-ms"+suffix])
		if expires.IsZero() {
			// A signature without an expiry is renewed after a denial.
			fields, _ := url.ParseQuery(query)
			expires, _ = time.Parse(time.RFC3339, fields.Get("se"))
		}
		break
	}
	return query, expires
}

func (c *cloud) Credentials(origin *url.URL, vended store.Properties) (time.Time, bool) {
	query, expires := vendedSignature(origin, vended)
	return expires, query != ""
}

// leased gives each request the lease's signature.
type leased struct {
	lease  *store.Lease
	origin *url.URL
}

func (l leased) Do(unsigned *policy.Request) (response *http.Response, err error) {
	ctx := unsigned.Raw().Context()
	leaseErr := l.lease.Send(ctx, func(vended store.Properties) bool {
		if response != nil {
			runtime.Drain(response)
			if unsigned.RewindBody() != nil {
				return false
			}
		}
		request := unsigned.Clone(ctx)
		signature, _ := vendedSignature(l.origin, vended)
		address := request.Raw().URL
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+signature, "&")
		response, err = request.Next() //nolint:bodyclose // it is returned
		return err == nil && denies(response.StatusCode)
	})
	if err := cmp.Or(leaseErr, err); err != nil {
		runtime.Drain(response)
		return nil, err
	}
	return response, nil
}
