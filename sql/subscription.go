package sql

import (
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/syntax"
)

func (s *Session) createSubscription(ctx context.Context, command *pg_query.CreateSubscriptionStmt, statement *Statement) error {
	d := replication.Definition{Connect: true, CreateSlot: true, CopyData: true, Settings: replication.Settings{
		Name: command.Subname, Enabled: true, Connection: command.Conninfo, Publications: syntax.Names(command.Publication), Options: defaultOptions,
	}}
	d.Options.Slot = d.Name
	given, err := applyOptions(&d, command.Options, optionsOfCreate)
	if err != nil {
		return err
	}
	if !slices.Contains(given, "auto_refresh") {
		d.Options.AutoRefresh = d.Options.CreateTables
		d.Options.AwaitsRefresh = d.Options.AutoRefresh && !d.Connect
	}
	if err := settleConflicts(&d, given); err != nil {
		return err
	}
	if err := s.checkChange(statement, d.CreateSlot); err != nil {
		return err
	}
	if d.Owner, err = s.subscriber(ctx, d.Options); err != nil {
		return err
	}
	if err := checkPublications(d.Publications); err != nil {
		return err
	}
	if err := checkSlotName(d.Options.Slot); err != nil && d.CreateSlot {
		return err
	}
	s.noteIdleOptions(d.Options, given)
	return s.database.config.Launcher.Create(ctx, d, s.notify)
}

func settleConflicts(d *replication.Definition, given []string) error {
	exclusive := func(one, other string) error {
		return pgerror.New(pgerror.SyntaxError, "%s and %s = true are mutually exclusive options", one, other)
	}
	for i, flag := range []*bool{&d.Enabled, &d.CreateSlot, &d.CopyData} {
		name := []string{"enabled", "create_slot", "copy_data"}[i]
		switch needsSlot := *flag && name != "copy_data" && d.Options.Slot == ""; {
		case !d.Connect && *flag && slices.Contains(given, name):
			return exclusive("connect = false", name)
		case !d.Connect:
			*flag = false
		case needsSlot && slices.Contains(given, name):
			return exclusive("slot_name = NONE", name)
		case needsSlot:
			return pgerror.New(pgerror.SyntaxError, "subscription with slot_name = NONE must also set %s = false", name)
		}
	}
	return nil
}

func checkPublications(names []string) error {
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return pgerror.New(pgerror.DuplicateObject, "publication name %q used more than once", name)
		}
	}
	return nil
}

// noteIdleOptions tells of the options that have no meaning for Iceberg.
func (s *Session) noteIdleOptions(options replication.Options, given []string) {
	note := func(name, why string) {
		if slices.Contains(given, name) {
			s.notify(pgerror.Notice, pgerror.New(pgerror.SuccessfulCompletion, "%s has no effect: %s", name, why))
		}
	}
	note("synchronous_commit", "every batch is durable before the publisher hears of it")
	if options.TwoPhase {
		note("two_phase", "a prepared transaction arrives when it commits")
	}
}

func (s *Session) dropSubscription(ctx context.Context, command *pg_query.DropSubscriptionStmt, statement *Statement) error {
	if err := s.checkChange(statement, false); err != nil {
		return err
	}
	return s.database.config.Launcher.Drop(ctx, command.Subname, command.MissingOk, s.notify, func(settings replication.Settings) error {
		if err := s.checkOwner(ctx, settings); err != nil {
			return err
		}
		return s.checkChange(statement, settings.Options.Slot != "")
	})
}
