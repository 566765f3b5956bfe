// Package setup checks whether a publisher, its publications and its tables are fit for a subscription. Each finding
// says how to mend what it has found.
package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/client"
	"serac/replication/source/postgres/internal/quote"
	"serac/replication/source/postgres/internal/slot"
)

const (
	// neededAtOnce is how many slots and walsenders a subscription has while it starts a copy.
	neededAtOnce = 2
	// standbyDecodingMajor is the first release whose standbys can be subscribed to.
	standbyDecodingMajor = 16
)

// Server is what the publisher's settings allow.
type Server struct {
	client.Server
	WALLevel string
	// EffectiveWALLevel is "" before Postgres 19, which raises the level by itself while it has a logical slot.
	EffectiveWALLevel      string
	KeepSize, StandbySlots string
	StandbyFeedback        bool
	MayReplicate           bool
	Slots, UsedSlots       int
	Senders, UsedSenders   int
	// OtherSlots counts those that are not the subscription's, and OtherSubscribers those of them that decode this
	// database.
	OtherSlots, OtherSubscribers int
	// HasStandbys is set if a physical slot or walsender suggests one.
	HasStandbys bool

	config  source.Config
	hosting hosting
	// ownSlot is the slot of the subscription's name, or nil.
	ownSlot *slot.State
	// synchronous is set if the publisher's commits could wait for Serac.
	synchronous *source.Refusal
}

// serverQuery reads the publisher's replication settings and their use. Its format argument is the slot's name. A
// hosted service's own role, such as rds_replication, counts as the REPLICATION attribute.
const serverQuery = `SELECT json_build_object(
	'walLevel', current_setting('wal_level'),
	'effectiveWALLevel', current_setting('effective_wal_level', true),
	'keepSize', current_setting('max_slot_wal_keep_size'),
	'standbySlots', current_setting('synchronized_standby_slots', true),
	'standbyFeedback', current_setting('hot_standby_feedback')::bool,
	'mayReplicate', EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication)
		OR rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')),
	'slots', current_setting('max_replication_slots')::int,
	'usedSlots', (SELECT count(*) FROM pg_replication_slots),
	'senders', current_setting('max_wal_senders')::int, 'usedSenders', (SELECT count(*) FROM pg_stat_replication),
	'otherSlots', (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> %[1]s),
	'otherSubscribers', (SELECT count(*) FROM pg_replication_slots
		WHERE slot_name <> %[1]s AND database = current_database()),
	'hasStandbys', EXISTS (SELECT FROM pg_replication_slots WHERE slot_type = 'physical')
		OR EXISTS (SELECT FROM pg_stat_replication JOIN pg_stat_activity USING (pid) WHERE datid IS NULL))`

// ReadServer reads the settings that matter to a subscription.
func ReadServer(ctx context.Context, conn *client.Conn, config source.Config) (Server, error) {
	s := Server{Server: conn.Server, config: config}
	err := conn.Query(ctx, &s, fmt.Sprintf(serverQuery, quote.Text(config.Slot)))
	if err != nil {
		return s, err
	}
	s.hosting, err = readHosting(ctx, conn)
	if err != nil {
		return s, err
	}
	s.ownSlot, err = slot.Slot(config.Slot).Read(ctx, conn)
	if err != nil {
		return s, err
	}
	err = CheckNotSynchronous(ctx, conn)
	if refusal, refused := errors.AsType[*source.Refusal](err); refused {
		s.synchronous = refusal
		return s, nil
	}
	return s, err
}

// severity is what a finding means for replication.
type severity int

const (
	// risky findings do not keep it from working.
	risky severity = iota
	// fatal ones do, but a command goes on, and gets the server's own error if it comes to that.
	fatal
	// refusing ones also end the command.
	refusing
)

// serverCheck collects the findings about a server.
type serverCheck struct {
	Server
	findings []source.Finding
}

func (c *serverCheck) add(level severity, object string, report *pgerror.Error, way remedy) {
	if way.hint != "" {
		report.Hint = way.hint
	}
	finding := source.Finding{
		Object:  object,
		Report:  report,
		Fix:     way.fix,
		Fatal:   level >= fatal,
		Refuses: level == refusing,
	}
	c.findings = append(c.findings, finding)
}

// Findings checks the server, and with forStart also whether a slot can be made. Its errors have the codes that a
// Postgres subscriber would get.
func (s Server) Findings(forStart bool) []source.Finding {
	c := &serverCheck{Server: s}
	if !s.MayReplicate {
		report := pgerror.New(pgerror.GeneralWarning, "role %q lacks REPLICATION on the publisher", s.Role)
		c.add(fatal, s.Role, report, s.hosting.allowReplication(s.Role))
	}
	c.checkDecoding()
	c.checkStandby()
	if s.synchronous != nil {
		report := s.synchronous.Report
		c.add(refusing, "synchronous_standby_names", report, advise("%s", report.Hint))
	}
	if !forStart {
		if s.ownSlot != nil && !s.ownSlot.Usable {
			c.add(fatal, s.config.Slot, slot.Slot(s.config.Slot).ErrUnusable(), remedy{})
		}
		return c.findings
	}
	c.checkFree("max_replication_slots", s.Slots, s.UsedSlots)
	c.checkFree("max_wal_senders", s.Senders, s.UsedSenders)
	c.checkSlotName()
	c.checkFailover()
	c.checkKeepSize()
	return c.findings
}

func (c *serverCheck) checkDecoding() {
	raisesItself := c.EffectiveWALLevel != "" && c.WALLevel == "replica"
	switch {
	case cmp.Or(c.EffectiveWALLevel, c.WALLevel) == "logical", raisesItself && !c.Standby:
	case c.Standby && c.EffectiveWALLevel != "":
		report := pgerror.New(pgerror.ProtocolViolation, "the publisher is a standby with effective_wal_level = %s",
			c.EffectiveWALLevel)
		c.add(refusing, "wal_level", report,
			advise("Set wal_level = logical on its primary, or subscribe to the primary."))
	default:
		report := pgerror.New(pgerror.ProtocolViolation, "the publisher has wal_level = %s", c.WALLevel)
		if c.Standby {
			report.Detail = "It is a standby, so its primary needs that setting too."
		}
		c.add(refusing, "wal_level", report, c.hosting.enableDecoding())
	}
}

func (c *serverCheck) checkStandby() {
	switch {
	case !c.Standby:
	case c.Major < standbyDecodingMajor:
		report := pgerror.New(pgerror.ProtocolViolation,
			"the publisher is a standby, where Postgres %d cannot decode its WAL", c.Major)
		c.add(refusing, "standby", report,
			advise("Subscribe to its primary, or upgrade both to Postgres %d or later.", standbyDecodingMajor))
	case !c.StandbyFeedback:
		report := pgerror.New(pgerror.GeneralWarning, "the publisher is a standby with hot_standby_feedback = off").
			WithDetail("A vacuum on its primary can cancel a copy, or invalidate the slot, " +
				"after which all tables need serac.resync.")
		const way = "Set hot_standby_feedback = on there, and give it a slot on its primary in primary_slot_name. " +
			"The primary then keeps dead rows for as long as any query on this standby runs."
		c.add(risky, "hot_standby_feedback", report, advise(way))
	}
}

// checkFree checks that a subscription fits under a limit on slots or walsenders.
func (c *serverCheck) checkFree(setting string, all, taken int) {
	if all-taken >= neededAtOnce {
		return
	}
	wanted := taken + 2*neededAtOnce
	way := c.hosting.setAndRestart(setting, wanted)
	switch {
	case c.hosting.console != "":
	case c.WALLevel == "minimal":
		// The server would not start with only the one change.
		way.fix = "ALTER SYSTEM SET wal_level = logical; " + way.fix
		way.hint = "First set wal_level = logical. " + way.hint
	case setting == "max_wal_senders" && c.HasStandbys:
		way = advise("Raise %s to %d on every standby first, since one with less than its primary stops. "+
			"Then raise it here, and restart each.", setting, wanted)
	}
	report := pgerror.New(pgerror.GeneralWarning, "%s leaves %d free on the publisher, and a subscription needs %d",
		setting, all-taken, neededAtOnce)
	c.add(fatal, setting, report, way)
}

// checkSlotName refuses a slot name that is taken. It does not advise dropping that slot: one that is idle may belong
// to a subscriber which is down.
func (c *serverCheck) checkSlotName() {
	if c.ownSlot == nil {
		return
	}
	way := advise("Choose another with slot_name.")
	if c.ownSlot.Usable && !c.ownSlot.Active {
		way = advise("Choose another with slot_name. If this one was made for the subscription, " +
			"use it with create_slot = false.")
	}
	report := pgerror.New(pgerror.ProtocolViolation,
		"replication slot %q already exists on the publisher", c.config.Slot)
	c.add(refusing, c.config.Slot, report, way)
}

func (c *serverCheck) checkFailover() {
	switch {
	case !c.config.Failover:
	case c.Major < slot.FailoverMajor:
		c.add(refusing, "failover", slot.ErrNoFailover(c.Major), remedy{})
	case c.StandbySlots == "":
		report := pgerror.New(pgerror.GeneralWarning, "synchronized_standby_slots is empty on the publisher").
			WithDetail("The replica can get ahead of the standby, and could then not go on after a promotion.")
		c.add(risky, "synchronized_standby_slots", report,
			advise("Set it to the standby's slot. All failover slots then wait while that standby is down."))
	}
}

func (c *serverCheck) checkKeepSize() {
	if c.KeepSize != "-1" {
		return
	}
	const setting = "max_slot_wal_keep_size"
	way := c.hosting.setAndReload(setting, "'50GB'")
	way.hint = "Set it to what that disk can spare."
	if c.OtherSlots > 0 {
		way = advise("Set %s to what that disk can spare. It also holds for the server's other slots, "+
			"and one that falls further behind is lost.", setting)
	}
	report := pgerror.New(pgerror.GeneralWarning, "%s has no limit on the publisher", setting).
		WithDetail("While the subscription is stopped, its slot can fill the disk there.")
	c.add(risky, setting, report, way)
}
