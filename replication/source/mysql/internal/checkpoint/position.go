package checkpoint

import (
	"fmt"
	"regexp"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
)

// positionForm has room for an epoch, a file's number and an offset. The zeros make positions compare as strings.
const positionForm = "0000/0000000000/0000000000000"

var positionText = regexp.MustCompile(`^\d{1,4}/\d{1,10}/\d{1,13}$`)

// joinPosition runs for every transaction, and so does without fmt.
func joinPosition(epoch int64, at binlog.Coordinates) source.Position {
	text := []byte(positionForm)
	for _, part := range [...]struct{ end, value int64 }{{3, epoch}, {14, at.File}, {28, at.Offset}} {
		for i, value := part.end, part.value; value > 0; i, value = i-1, value/10 {
			text[i] = byte('0' + value%10)
		}
	}
	return source.Position(text)
}

// SplitPosition takes a position apart. It gives zeros for "".
func SplitPosition(position source.Position) (epoch int64, at binlog.Coordinates) {
	_, _ = fmt.Sscanf(string(position), "%d/%d/%d", &epoch, &at.File, &at.Offset)
	return epoch, at
}

// ParsePosition reads one that a user has written, with or without the leading zeros.
func ParsePosition(text string) (source.Position, error) {
	if !positionText.MatchString(text) {
		return "", pgerror.New(pgerror.InvalidTextRepresentation, "invalid position in a binary log: %q", text).
			WithHint("Write it as Serac prints it, such as '0/12/4567' for the offset 4567 in the file 12.")
	}
	return joinPosition(SplitPosition(source.Position(text))), nil
}
