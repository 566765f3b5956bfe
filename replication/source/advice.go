package source

import (
	"fmt"
	"strings"
)

// A Finding's Fix may be pasted unread. So it is a statement only if that is complete, loses no data or constraint,
// and cannot harm the application or another subscriber. Whatever needs a decision is Advice.

var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

// Advice returns an SQL comment. No name in it can end the line, and so turn the rest into a statement.
func Advice(format string, args ...any) string {
	return "-- " + lineBreaks.Replace(fmt.Sprintf(format, args...))
}
