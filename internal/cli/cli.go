// Package cli reads the command line, and wires the other packages together.
package cli

import (
	"errors"
	"runtime/debug"

	"github.com/alecthomas/kong"

	"serac/sql"
)

// size is a flag in bytes.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	bytes, ok := sql.ParseSize(string(text))
	*s = size(bytes)
	if !ok || bytes < 16<<20 {
		return errors.New("write a number and a unit, from 16MB up, such as 2GB")
	}
	return nil
}

// release is the tag or commit that Go recorded in the build.
func release() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

// Main runs the command that the process was started with, and exits if that fails.
func Main() {
	var commands struct {
		Version kong.VersionFlag `help:"Print the version and exit." env:"-"`
		Serve   serveCommand     `cmd:"" help:"Run the server. SERAC_PASSWORD sets the first password of the role postgres."`
	}
	command := kong.Parse(&commands, kong.Name("serac"), kong.DefaultEnvars("SERAC"),
		kong.Vars{"version": "serac " + release()},
		kong.Description("Serac keeps Apache Iceberg tables equal to those of Postgres or MySQL."),
		kong.ShortUsageOnError())
	command.FatalIfErrorf(command.Run())
}
