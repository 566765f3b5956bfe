// Package activity knows the sessions of one server: how many there may be, what each is doing, and how to stop it.
package activity

import (
	"cmp"
	"maps"
	"math"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/access"
)

// The states of a session, in the words of pg_stat_activity.
const (
	Active            = "active"
	Idle              = "idle"
	IdleInTransaction = "idle in transaction"
	IdleAfterError    = "idle in transaction (aborted)"
)

// Status is what a session is doing. A time is zero if there is none.
type Status struct {
	ProcessID uint32
	// Role is the one that logged in.
	Role access.ID
	// Address is not valid unless the client came over TCP.
	Address     netip.AddrPort
	Application string
	State       string
	// Query is the start of the latest one. It may hold a secret, which ShownQuery hides.
	Query string

	SessionStart, TransactionStart, QueryStart, StateChange time.Time
}

// Client is the connection of a session. Any goroutine may call its functions.
type Client struct {
	Address netip.AddrPort
	// Cancel ends the statement that is running, if there is one. Terminate ends the connection.
	Cancel, Terminate func(cause error)
}

// Limits bound the number of sessions.
type Limits struct {
	// The last Reserved of the Sessions are for superusers.
	Sessions, Reserved int
}

// Registry has the open sessions. Its zero value is ready for use, and it is safe for concurrent use.
type Registry struct {
	mu            sync.Mutex
	backends      map[uint32]*Backend
	lastProcessID uint32
}

// Backend is one session as the others see it.
type Backend struct {
	registry *Registry
	client   Client
	// ProcessID and Role are those of its Status, and never change.
	ProcessID uint32
	Role      access.ID
	ended     chan struct{}

	mu       sync.Mutex
	status   Status
	warnings []*pgerror.Error
}

// Enter adds a session, unless the server or the role has too many.
func (r *Registry) Enter(role *access.Role, client Client, limits Limits) (*Backend, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.checkRoom(role, limits); err != nil {
		return nil, err
	}
	b := &Backend{registry: r, client: client, ProcessID: r.nextProcessID(), Role: role.ID, ended: make(chan struct{})}
	now := time.Now()
	b.status = Status{
		ProcessID:    b.ProcessID,
		Role:         role.ID,
		Address:      client.Address,
		State:        Idle,
		SessionStart: now,
		StateChange:  now,
	}
	if r.backends == nil {
		r.backends = map[uint32]*Backend{}
	}
	r.backends[b.ProcessID] = b
	return b, nil
}

func (r *Registry) checkRoom(role *access.Role, limits Limits) error {
	free := limits.Sessions - len(r.backends)
	switch {
	case free <= 0:
		return pgerror.New(pgerror.TooManyConnections, "sorry, too many clients already").
			WithHint("Close one of the %d sessions, or raise --max-connections.", limits.Sessions)
	case role.Superuser:
		return nil
	case free <= limits.Reserved:
		return pgerror.New(pgerror.TooManyConnections,
			"remaining connection slots are reserved for roles with the SUPERUSER attribute").
			WithHint("Close a session, or raise --max-connections.")
	case role.ConnectionLimit != access.NoLimit && r.sessionsOf(role.ID) >= role.ConnectionLimit:
		return pgerror.New(pgerror.TooManyConnections, "too many connections for role %q", role.Name).
			WithHint("Close one of its sessions, or raise its CONNECTION LIMIT.")
	default:
		return nil
	}
}

func (r *Registry) sessionsOf(role access.ID) (count int) {
	for _, b := range r.backends {
		if b.Role == role {
			count++
		}
	}
	return count
}

// nextProcessID passes over the server's own, which pg_stat_subscription shows. A signal to that must hit no session.
func (r *Registry) nextProcessID() uint32 {
	for {
		r.lastProcessID = r.lastProcessID%math.MaxInt32 + 1
		if r.backends[r.lastProcessID] == nil && int(r.lastProcessID) != os.Getpid() {
			return r.lastProcessID
		}
	}
}

// Statuses lists all sessions in order of their process ids.
func (r *Registry) Statuses() (statuses []Status) {
	r.mu.Lock()
	backends := slices.Collect(maps.Values(r.backends))
	r.mu.Unlock()
	for _, b := range backends {
		b.mu.Lock()
		statuses = append(statuses, b.status)
		b.mu.Unlock()
	}
	slices.SortFunc(statuses, func(a, b Status) int { return cmp.Compare(a.ProcessID, b.ProcessID) })
	return statuses
}

// Leave removes the session. It must have freed its locks, since pg_terminate_backend may be waiting for that.
func (b *Backend) Leave() {
	b.registry.mu.Lock()
	defer b.registry.mu.Unlock()
	delete(b.registry.backends, b.ProcessID)
	close(b.ended)
}

// ReportQuery shows the session as running a query.
func (b *Backend) ReportQuery(text string) {
	text = clip(text, maxQueryBytes)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.State = Active
	b.status.Query = text
	b.status.QueryStart = time.Now()
	b.status.StateChange = b.status.QueryStart
}

// ReportIdle shows the session as waiting for its client, in one of the idle states.
func (b *Backend) ReportIdle(state string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.State = state
	b.status.StateChange = time.Now()
}

// ReportApplication shows application_name.
func (b *Backend) ReportApplication(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.Application = strings.ToValidUTF8(clip(name, maxApplicationBytes), "?")
}

// ReportTransaction shows when the open transaction began, which is the zero time if there is none.
func (b *Backend) ReportTransaction(began time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.TransactionStart = began
}
