package sql

import (
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v5"

	"serac/internal/pgerror"
	"serac/replication"
	"serac/sql/internal/syntax"
)

// subscriptionEdit finds the statements that change an existing subscription. It returns nil for any other.
func (s *Session) subscriptionEdit(ctx context.Context, statement *Statement) (name string, edit func(*replication.Definition) error) {
	const kind = pg_query.ObjectType_OBJECT_SUBSCRIPTION
	alter, rename, owner, comment := statement.Tree.GetAlterSubscriptionStmt(), statement.Tree.GetRenameStmt(), statement.Tree.GetAlterOwnerStmt(), statement.Tree.GetCommentStmt()
	switch {
	case alter != nil:
		return alter.Subname, func(d *replication.Definition) error { return s.applyAlter(d, alter, statement) }
	case rename.GetRenameType() == kind:
		return syntax.Text(rename.Object), func(d *replication.Definition) error {
			if d.Name == rename.Newname {
				return pgerror.New(pgerror.DuplicateObject, "subscription %q already exists", d.Name)
			}
			d.Name = rename.Newname
			return nil
		}
	case owner.GetObjectType() == kind:
		return syntax.Text(owner.Object), func(d *replication.Definition) (err error) {
			d.Owner, err = s.newOwner(ctx, owner.Newowner)
			return err
		}
	case comment.GetObjtype() == kind:
		return syntax.Text(comment.Object), func(d *replication.Definition) error {
			d.Comment = comment.Comment
			return nil
		}
	}
	return "", nil
}

func (s *Session) alterSubscription(ctx context.Context, name string, edit func(*replication.Definition) error, statement *Statement) error {
	if err := s.checkChange(statement, false); err != nil {
		return err
	}
	return s.database.config.Launcher.Alter(ctx, name, s.notify, func(d *replication.Definition) error {
		if err := s.checkOwner(ctx, d.Settings); err != nil {
			return err
		}
		if statement.Tree.GetCommentStmt() != nil {
			return edit(d)
		}
		// Whoever could change such a subscription could lend Serac's own credentials to another address.
		if err := s.checkPasswordWaiver(ctx, d.Options); err != nil {
			return err
		}
		if err := edit(d); err != nil {
			return err
		}
		return s.checkPasswordWaiver(ctx, d.Options)
	})
}

func errState(message string) *pgerror.Error {
	return pgerror.New(pgerror.ObjectNotInPrerequisiteState, "%s", message)
}

func (s *Session) applyAlter(d *replication.Definition, command *pg_query.AlterSubscriptionStmt, statement *Statement) (err error) {
	switch command.Kind {
	case pg_query.AlterSubscriptionType_ALTER_SUBSCRIPTION_OPTIONS:
		err = s.setOptions(d, command.Options)
	case pg_query.AlterSubscriptionType_ALTER_SUBSCRIPTION_ENABLED:
		if _, err = applyOptions(d, command.Options, []string{"enabled"}); d.Enabled && d.Options.Slot == "" {
			err = errState("cannot enable subscription that does not have a slot name").WithHint("Set slot_name first.")
		}
	case pg_query.AlterSubscriptionType_ALTER_SUBSCRIPTION_CONNECTION:
		d.Connection = command.Conninfo
	case pg_query.AlterSubscriptionType_ALTER_SUBSCRIPTION_SKIP:
		_, err = applyOptions(d, command.Options, []string{"lsn"})
	case pg_query.AlterSubscriptionType_ALTER_SUBSCRIPTION_REFRESH:
		if d.Refresh = true; d.Enabled {
			_, err = applyOptions(d, command.Options, optionsOfRefresh)
		}
	default:
		d.Refresh = true
		if _, err = applyOptions(d, command.Options, optionsOfPublication); err == nil {
			d.Publications, err = mergePublications(d.Settings, command)
		}
	}
	switch {
	case err != nil:
		return err
	case d.Refresh && !d.Enabled:
		return errState("ALTER SUBSCRIPTION with refresh is not allowed for disabled subscriptions").WithHint("Enable it first, or change its publications WITH (refresh = false).")
	}
	return s.checkChange(statement, d.Refresh || d.SetFailover)
}

func (s *Session) setOptions(d *replication.Definition, list []*pg_query.Node) error {
	given, err := applyOptions(d, list, optionsOfSet)
	if err != nil {
		return err
	}
	const disableFirst = "Run ALTER SUBSCRIPTION … DISABLE first."
	has := func(name string) bool { return slices.Contains(given, name) }
	endsTwoPhase := has("two_phase") && !d.Options.TwoPhase
	switch d.SetFailover = has("failover"); {
	case d.Enabled && d.Options.Slot == "":
		return errState("cannot set slot_name = NONE for enabled subscription").WithHint(disableFirst)
	case d.Enabled && (has("two_phase") || has("failover")):
		return errState("cannot set failover or two_phase for enabled subscription").WithHint(disableFirst)
	case endsTwoPhase && has("slot_name"):
		return pgerror.New(pgerror.SyntaxError, "slot_name and two_phase cannot be altered at the same time")
	case d.Options.Slot == "" && (endsTwoPhase || has("failover")):
		return errState("cannot set failover or two_phase for a subscription that does not have a slot name").WithHint("Set slot_name first.")
	}
	if has("auto_refresh") {
		d.Options.AwaitsRefresh = false
	}
	// Setting one of the two takes back the other.
	if has("overwrite_iceberg_data") || d.Keep {
		d.Options.OverwriteNext = d.Overwrite
	}
	if has("keep_iceberg_data") || d.Overwrite {
		d.Options.KeepNext = d.Keep
	}
	s.noteIdleOptions(d.Options, given)
	return nil
}

func mergePublications(settings replication.Settings, command *pg_query.AlterSubscriptionStmt) ([]string, error) {
	named, merged := syntax.Names(command.Publication), slices.Clone(settings.Publications)
	if err := checkPublications(named); err != nil || command.Kind == pg_query.AlterSubscriptionType_ALTER_SUBSCRIPTION_SET_PUBLICATION {
		return named, err
	}
	for _, name := range named {
		switch i, add := slices.Index(merged, name), command.Kind == pg_query.AlterSubscriptionType_ALTER_SUBSCRIPTION_ADD_PUBLICATION; {
		case add && i >= 0:
			return nil, pgerror.New(pgerror.DuplicateObject, "publication %q is already in subscription %q", name, settings.Name)
		case add:
			merged = append(merged, name)
		case i < 0:
			return nil, pgerror.New(pgerror.InvalidObjectDefinition, "publication %q is not in subscription %q", name, settings.Name)
		default:
			merged = slices.Delete(merged, i, i+1)
		}
	}
	if len(merged) == 0 {
		return nil, pgerror.New(pgerror.InvalidObjectDefinition, "cannot drop all the publications from a subscription")
	}
	return merged, nil
}
