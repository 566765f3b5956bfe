package mysql

import (
	"context"
	"fmt"
	"regexp"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
)

// A position is an epoch, the number of a log file and an offset in it. The epoch counts the changes of server.
const positionForm = "0000/0000000000/0000000000000"

var positionText = regexp.MustCompile(`^\d{1,4}/\d{1,10}/\d{1,13}$`)

func positionOf(epoch int64, place binlog.Place) source.Position {
	text := []byte(positionForm)
	for _, part := range [...]struct{ end, value int64 }{{3, epoch}, {14, place.File}, {28, place.Offset}} {
		for i, value := part.end, part.value; value > 0; i, value = i-1, value/10 {
			text[i] = byte('0' + value%10)
		}
	}
	return source.Position(text)
}

// placeOf gives zeros for "".
func placeOf(position source.Position) (epoch int64, place binlog.Place) {
	_, _ = fmt.Sscanf(string(position), "%d/%d/%d", &epoch, &place.File, &place.Offset)
	return epoch, place
}

// ParsePosition implements source.Skippable.
func (s *Server) ParsePosition(text string) (source.Position, error) {
	if !positionText.MatchString(text) {
		return "", pgerror.New(pgerror.InvalidTextRepresentation, "invalid position in a binary log: %q", text).
			WithHint("Write it as Serac prints it, such as '0/12/4567' for the offset 4567 in the file 12.")
	}
	return positionOf(placeOf(source.Position(text))), nil
}

// logStatus is the end of the log. That may include transactions that cannot be seen yet.
type logStatus struct {
	binlog.Place
	// base is the name of a file without its number.
	base string
	// onlyLogged and notLogged are lists of databases.
	onlyLogged, notLogged string
}

func (c *connection) logStatus(ctx context.Context) (status logStatus, err error) {
	show := "SHOW BINARY LOG STATUS"
	if c.mariaDB || !isAtLeast(c.version, "8.2") {
		show = "SHOW MASTER STATUS"
	}
	values, err := c.first(ctx, show)
	if err != nil {
		return status, err
	}
	status.Offset, status.onlyLogged, status.notLogged = number(values[1]), values[2], values[3]
	status.base, status.File, err = binlog.SplitName(values[0])
	return status, err
}

func (c *connection) head(ctx context.Context) (binlog.Place, error) {
	status, err := c.logStatus(ctx)
	return status.Place, err
}

// logSizes has the files that the server still keeps, by number.
func (c *connection) logSizes(ctx context.Context) (map[int64]int64, error) {
	files, err := c.query(ctx, "SHOW BINARY LOGS")
	sizes := map[int64]int64{}
	for i := 0; i < len(files) && err == nil; i++ {
		var file int64
		_, file, err = binlog.SplitName(files[i][0])
		sizes[file] = number(files[i][1])
	}
	return sizes, err
}
