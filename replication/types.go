package replication

import (
	"serac/replication/internal/requests"
	"serac/replication/internal/subscription"
	"serac/replication/internal/target"
	"serac/replication/source"
)

// What commands and views use of the inner packages.
type (
	Definition = subscription.Definition
	Settings   = subscription.Settings
	Options    = subscription.Options
	Table      = subscription.Table
	LeftOut    = subscription.LeftOut
	Finding    = source.Finding
	Verdict    = requests.Verdict
)

// What the server that has the tables and roles must supply.
type (
	Host       = target.Host
	Target     = target.Target
	Writer     = target.Writer
	Writes     = target.Writes
	Conversion = target.Conversion
	Parent     = target.Parent
	ParentSet  = target.ParentSet
)

// Reshapes is the bit of Writes that stands for a change of columns or name.
const Reshapes = target.Reshapes

// VerifyOff is Options.VerifyInterval after verify_interval = 'off'.
const VerifyOff = subscription.VerifyOff
