package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"serac/internal/pgerror"
	"serac/replication/source"
)

const (
	// neededAtOnce is how many slots and walsenders a subscription has while it starts a copy.
	neededAtOnce = 2
	// standbyDecodingMajor is the first release whose standbys can be subscribed to.
	standbyDecodingMajor = 16
)

// serverState is what the publisher's settings allow.
type serverState struct {
	server
	WALLevel string
	// EffectiveWALLevel is "" before Postgres 19, which raises the level by itself while it has a logical slot.
	EffectiveWALLevel      string
	KeepSize, StandbySlots string
	StandbyFeedback        bool
	MayReplicate           bool
	Slots, UsedSlots       int
	Senders, UsedSenders   int
	// OtherSlots counts those that are not the subscription's, and OtherSubscribers those of them that decode this database.
	OtherSlots, OtherSubscribers int
	// HasStandbys is set if a physical slot or walsender suggests one.
	HasStandbys bool

	hosting     hosting
	slot        *slotState
	synchronous *source.Refusal
}

// serverQuery takes the slot. It counts a role of a hosted service's own, such as rds_replication, for the attribute.
const serverQuery = `SELECT json_build_object(
	'walLevel', current_setting('wal_level'), 'effectiveWALLevel', current_setting('effective_wal_level', true),
	'keepSize', current_setting('max_slot_wal_keep_size'), 'standbySlots', current_setting('synchronized_standby_slots', true),
	'standbyFeedback', current_setting('hot_standby_feedback')::bool,
	'mayReplicate', EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication)
		OR rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')),
	'slots', current_setting('max_replication_slots')::int, 'usedSlots', (SELECT count(*) FROM pg_replication_slots),
	'senders', current_setting('max_wal_senders')::int, 'usedSenders', (SELECT count(*) FROM pg_stat_replication),
	'otherSlots', (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> %[1]s),
	'otherSubscribers', (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> %[1]s AND database = current_database()),
	'hasStandbys', EXISTS (SELECT FROM pg_replication_slots WHERE slot_type = 'physical')
		OR EXISTS (SELECT FROM pg_stat_replication JOIN pg_stat_activity USING (pid) WHERE datid IS NULL))`

func (p *Publisher) readServer(ctx context.Context, conn *connection) (state serverState, err error) {
	state.server = conn.server
	if err := conn.query(ctx, &state, fmt.Sprintf(serverQuery, quoteText(p.config.Slot))); err != nil {
		return state, err
	}
	if state.hosting, err = readHosting(ctx, conn); err != nil {
		return state, err
	}
	if state.slot, err = p.readSlot(ctx, conn); err != nil {
		return state, err
	}
	if err = checkNotSynchronous(ctx, conn); errors.As(err, &state.synchronous) {
		return state, nil
	}
	return state, err
}

// severity is what a finding means for replication.
type severity int

const (
	// risky findings do not keep it from working.
	risky severity = iota
	// hindering ones do, but a command goes on, and gets the server's own error if it comes to that.
	hindering
	refusing
)

// serverInspection collects the findings about a server.
type serverInspection struct {
	serverState
	config   source.Config
	findings []source.Finding
}

func (i *serverInspection) add(level severity, object string, report *pgerror.Error, way remedy) {
	if way.hint != "" {
		report.Hint = way.hint
	}
	finding := source.Finding{Object: object, Report: report, Fix: way.fix, Fatal: level >= hindering, Refuses: level == refusing}
	i.findings = append(i.findings, finding)
}

// inspectServer refuses with the codes that a Postgres subscriber gets when it goes ahead.
func (p *Publisher) inspectServer(s serverState, forStart bool) []source.Finding {
	i := &serverInspection{serverState: s, config: p.config}
	if !s.MayReplicate {
		report := pgerror.New(pgerror.GeneralWarning, "role %q lacks REPLICATION on the publisher", s.Role)
		i.add(hindering, s.Role, report, s.hosting.allowReplication(s.Role))
	}
	i.inspectDecoding()
	i.inspectStandby()
	if s.synchronous != nil {
		report := s.synchronous.Report
		i.add(refusing, "synchronous_standby_names", report, advise("%s", report.Hint))
	}
	if !forStart {
		if s.slot != nil && !s.slot.Usable {
			i.add(hindering, p.config.Slot, p.errForeignSlot(), remedy{})
		}
		return i.findings
	}
	i.inspectRoom("max_replication_slots", s.Slots, s.UsedSlots)
	i.inspectRoom("max_wal_senders", s.Senders, s.UsedSenders)
	i.inspectSlotName()
	i.inspectFailover()
	i.inspectKeepSize()
	return i.findings
}

func (i *serverInspection) inspectDecoding() {
	raisesItself := i.EffectiveWALLevel != "" && i.WALLevel == "replica"
	switch {
	case i.WALLevel == "logical" && i.EffectiveWALLevel == "", i.EffectiveWALLevel == "logical", raisesItself && !i.Standby:
	case i.Standby && i.EffectiveWALLevel != "":
		report := pgerror.New(pgerror.ProtocolViolation, "the publisher is a standby with effective_wal_level = %s", i.EffectiveWALLevel)
		i.add(refusing, "wal_level", report, advise("Set wal_level = logical on its primary, or subscribe to the primary."))
	default:
		report := pgerror.New(pgerror.ProtocolViolation, "the publisher has wal_level = %s", i.WALLevel)
		if i.Standby {
			report.Detail = "It is a standby, so its primary needs that setting too."
		}
		i.add(refusing, "wal_level", report, i.hosting.enableDecoding())
	}
}

func (i *serverInspection) inspectStandby() {
	switch {
	case !i.Standby:
	case i.Major < standbyDecodingMajor:
		report := pgerror.New(pgerror.ProtocolViolation, "the publisher is a standby, where Postgres %d cannot decode its WAL", i.Major)
		i.add(refusing, "standby", report, advise("Subscribe to its primary, or upgrade both to Postgres %d or later.", standbyDecodingMajor))
	case !i.StandbyFeedback:
		report := pgerror.New(pgerror.GeneralWarning, "the publisher is a standby with hot_standby_feedback = off").
			WithDetail("A vacuum on its primary can cancel a copy, or invalidate the slot, after which all tables need a new copy.")
		const way = "Set hot_standby_feedback = on there, and give it a slot on its primary in primary_slot_name. " +
			"The primary then keeps dead rows for as long as any query on this standby runs."
		i.add(risky, "hot_standby_feedback", report, advise(way))
	}
}

func (i *serverInspection) inspectRoom(setting string, all, taken int) {
	if all-taken >= neededAtOnce {
		return
	}
	wanted := taken + 2*neededAtOnce
	way := i.hosting.setAndRestart(setting, wanted)
	switch {
	case i.hosting.console != "":
	case i.WALLevel == "minimal":
		// The server would not start with only the one change.
		way.fix = "ALTER SYSTEM SET wal_level = logical; " + way.fix
		way.hint = "First set wal_level = logical. " + way.hint
	case setting == "max_wal_senders" && i.HasStandbys:
		way = advise("Raise %s to %d on every standby first, since one with less than its primary stops. Then raise it here, and restart each.", setting, wanted)
	}
	report := pgerror.New(pgerror.GeneralWarning, "%s leaves %d free on the publisher, and a subscription needs %d", setting, all-taken, neededAtOnce)
	i.add(hindering, setting, report, way)
}

// inspectSlotName does not advise a drop: a slot that is idle may be that of a subscriber which is down.
func (i *serverInspection) inspectSlotName() {
	if i.slot == nil {
		return
	}
	way := advise("Choose another with slot_name.")
	if i.slot.Usable && !i.slot.Active {
		way = advise("Choose another with slot_name. If this one was made for the subscription, use it with create_slot = false.")
	}
	report := pgerror.New(pgerror.ProtocolViolation, "replication slot %q already exists on the publisher", i.config.Slot)
	i.add(refusing, i.config.Slot, report, way)
}

func (i *serverInspection) inspectFailover() {
	switch {
	case !i.config.Failover:
	case i.Major < failoverMajor:
		i.add(refusing, "failover", errNoFailover(i.Major), remedy{})
	case i.StandbySlots == "":
		report := pgerror.New(pgerror.GeneralWarning, "synchronized_standby_slots is empty on the publisher").
			WithDetail("The replica can get ahead of the standby, and could then not go on after a promotion.")
		i.add(risky, "synchronized_standby_slots", report, advise("Set it to the standby's slot. All failover slots then wait while that standby is down."))
	}
}

func (i *serverInspection) inspectKeepSize() {
	if i.KeepSize != "-1" {
		return
	}
	const setting = "max_slot_wal_keep_size"
	way := i.hosting.setAndReload(setting, "'50GB'")
	way.hint = "Set it to what that disk can spare."
	if i.OtherSlots > 0 {
		way = advise("Set %s to what that disk can spare. It also holds for the server's other slots, and one that falls further behind is lost.", setting)
	}
	report := pgerror.New(pgerror.GeneralWarning, "%s has no limit on the publisher", setting).
		WithDetail("While the subscription is stopped, its slot can fill the disk there.")
	i.add(risky, setting, report, way)
}

func (p *Publisher) inspectPublications(existing []string, tables int) (findings []source.Finding) {
	const thenRefresh = "then run ALTER SUBSCRIPTION … REFRESH PUBLICATION."
	const needKeys = "Choose tables with a key, since the publisher refuses updates and deletes of the others"
	for _, name := range p.config.Publications {
		if slices.Contains(existing, name) {
			continue
		}
		report := pgerror.New(pgerror.UndefinedObject, "publication %q does not exist on the publisher", name).
			WithHint("Check the database in the connection string. Or create it there, and " + thenRefresh)
		fix := source.Advice("%s: CREATE PUBLICATION %s FOR TABLE …;", needKeys, quoteName(name))
		findings = append(findings, source.Finding{Fatal: true, Object: name, Fix: fix, Report: report})
	}
	if len(existing) > 0 && tables == 0 {
		report := pgerror.New(pgerror.GeneralWarning, "the publication has no tables").WithHint("Add some there, and " + thenRefresh)
		fix := source.Advice("%s: ALTER PUBLICATION %s ADD TABLE …;", needKeys, quoteName(existing[0]))
		findings = append(findings, source.Finding{Object: existing[0], Fix: fix, Report: report})
	}
	return findings
}
