// Command serac keeps Apache Iceberg tables equal to those of Postgres or MySQL, and speaks the Postgres protocol.
package main

import "serac/internal/cli"

func main() { cli.Main() }
