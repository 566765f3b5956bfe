package subscription

// Definition is a CREATE SUBSCRIPTION, or the outcome of an ALTER. All but Settings apply to this command alone.
type Definition struct {
	Settings
	// CreateSlot has the command call Source.Start, even on a source that has no slots.
	Connect, CreateSlot, CopyData bool
	// Overwrite and Keep admit a target that has rows.
	Overwrite, Keep bool
	// Automatic is set if auto_refresh, and no user, takes on the tables.
	Automatic bool
	// Refresh brings the list of tables up to date.
	Refresh bool
	// NewPublications is set if the command changes their list.
	NewPublications bool
	// SetFailover passes Options.Failover on to the slot.
	SetFailover bool
	// SkipText is a new Settings.Skip, as the source's tools print it.
	SkipText *string
}
