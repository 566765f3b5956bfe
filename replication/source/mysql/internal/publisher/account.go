package publisher

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"serac/replication/source/mysql/internal/client"
)

// AllowsConnections reports whether the account may have that many at once.
func (s *Server) AllowsConnections(count int64) bool {
	return s.MaxConnections == 0 || s.MaxConnections >= count
}

// QuotedAccount is the account as SQL names it.
func (s *Server) QuotedAccount() string {
	at := strings.LastIndexByte(s.Account, '@')
	return client.QuoteText(s.Account[:max(at, 0)]) + "@" + client.QuoteText(s.Account[at+1:])
}

// Grant returns the statement that gives the account some privileges.
func (s *Server) Grant(privileges, object string) string {
	return "GRANT " + privileges + " ON " + object + " TO " + s.QuotedAccount()
}

var grantedPrivileges = regexp.MustCompile(`^GRANT ([A-Z_, ]+) ON `)

// MayLock reads the account's grants. It may promise too much, since a grant may be on another database.
func MayLock(ctx context.Context, conn *client.Conn) (bool, error) {
	grants, err := conn.Query(ctx, "SHOW GRANTS")
	return slices.ContainsFunc(grants, func(grant []string) bool {
		found := grantedPrivileges.FindStringSubmatch(grant[0])
		return found != nil && (strings.Contains(found[1], "LOCK TABLES") || found[1] == "ALL PRIVILEGES")
	}), err
}
