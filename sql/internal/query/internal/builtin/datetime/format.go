package datetime

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/datum"
)

// momentToken splits a pattern of to_char into FM, a field, and an ordinal suffix; or else literal text.
var momentToken = func() *regexp.Regexp {
	fields := `A\.[DM]\.|B\.C\.|P\.M\.|AD|AM|BC|PM|CC|DAY|DDD|DD|DY|D|FF[1-6]|FX|HH24|HH12|HH|` +
		`IDDD|ID|IW|IYYY|IYY|IY|I|J|MI|MM|MONTH|MON|MS|` +
		`OF|Q|RM|SSSSS|SSSS|SS|TZH|TZM|TZ|US|WW|W|Y,YYY|YYYY|YYY|YY|Y`
	return regexp.MustCompile(`(?s)(FM|fm|TM|tm)?(Day|Dy|Month|Mon|` + fields + `|` + strings.ToLower(fields) +
		`)(TH|th|SP)?|"(?:\\.|[^"])*"?|\\"|FM|fm|.`)
}()

// Pattern is a split pattern of to_char: each token with its prefix, field and suffix.
type Pattern [][]string

// SplitPattern returns nil for an empty pattern.
func SplitPattern(pattern string) Pattern { return momentToken.FindAllStringSubmatch(pattern, -1) }

// Format is to_char of a timestamp.
func (p Pattern) Format(moment int64, zone *time.Location) (any, error) {
	if p == nil || datum.InfiniteSign(datum.Timestamp, moment) != 0 {
		return nil, nil
	}
	var text strings.Builder
	for _, token := range p {
		if token[2] == "" {
			text.WriteString(literalText(token[0]))
		} else if field, ok := formatField(token[1], token[2], token[3], moment, zone); ok {
			text.WriteString(field)
		} else {
			return nil, pgerror.Unsupported(`the pattern "%s" of to_char`, token[0])
		}
	}
	return text.String(), nil
}

var backslashed = regexp.MustCompile(`(?s)\\(.)`)

func literalText(token string) string {
	switch {
	case token == `\"`:
		return `"`
	case token[0] == '"':
		return backslashed.ReplaceAllString(strings.TrimSuffix(token[1:], `"`), "$1")
	case token == "FM" || token == "fm":
		return ""
	}
	return token
}

func numberField(field string, d civil) (number int64, width int) {
	year := int64(max(d.Year(), 1-d.Year()))
	if strings.HasPrefix(field, "IY") {
		year = dateFields["isoyear"](d)
		year = max(year, -year)
	}
	switch field {
	case "YYYY", "IYYY":
		return year, 4
	case "YY":
		return year % 100, 2
	case "MM":
		return int64(d.Month()), 2
	case "DD":
		return int64(d.Day()), 2
	case "DDD":
		return int64(d.YearDay()), 3
	case "D":
		return int64(d.Weekday()) + 1, 1
	case "ID":
		return dateFields["isodow"](d), 1
	case "IW":
		return dateFields["week"](d), 2
	case "WW":
		return int64(d.YearDay()+6) / 7, 2
	case "W":
		return int64(d.Day()+6) / 7, 1
	case "Q":
		return dateFields["quarter"](d), 1
	case "HH24":
		return d.micros / datum.Hour, 2
	case "HH", "HH12":
		return (d.micros/datum.Hour+11)%12 + 1, 2
	case "MI":
		return d.micros / datum.Minute % 60, 2
	case "SS":
		return d.micros / datum.Second % 60, 2
	}
	return 0, 0
}

// wordField returns the text in title case, and its width.
func wordField(field string, d civil) (word string, width int) {
	const longestName = 9
	fraction := fmt.Sprintf("%06d", d.micros%datum.Second)
	switch field {
	case "MONTH":
		return d.Month().String(), longestName
	case "DAY":
		return d.Weekday().String(), longestName
	case "MON":
		return d.Month().String()[:3], 0
	case "DY":
		return d.Weekday().String()[:3], 0
	case "AM", "PM":
		return []string{"AM", "PM"}[d.micros/(12*datum.Hour)], 0
	case "MS":
		return fraction[:3], 0
	case "US":
		return fraction, 0
	case "FF1", "FF2", "FF3", "FF4", "FF5", "FF6":
		return fraction[:field[2]-'0'], 0
	}
	return "", 0
}

func formatField(prefix, field, suffix string, moment int64, zone *time.Location) (string, bool) {
	day := civilOf(datum.ToLocal(zone, moment))
	upper := strings.ToUpper(field)
	fill := !strings.EqualFold(prefix, "FM")
	number, digits := numberField(upper, day)
	word, width := wordField(upper, day)
	if !fill {
		digits = min(digits, 1)
		width = 0
	}
	switch {
	case strings.EqualFold(prefix, "TM") || suffix != "":
		return "", false
	case digits > 0:
		return fmt.Sprintf("%0*d", digits, number), true
	case upper == "OF" && fill:
		offset := datum.OffsetAt(zone, moment)
		return string(datum.AppendOffset(nil, offset-offset%60, false)), true
	case field == upper:
		word = strings.ToUpper(word)
	case field == strings.ToLower(field):
		word = strings.ToLower(word)
	}
	return fmt.Sprintf("%-*s", width, word), word != ""
}

// readFields reads text in which every field has its full width, and every separator is in its place.
func readFields(text, pattern string) (map[string]int64, error) {
	fields := map[string]int64{"MM": 1, "DD": 1}
	widths := map[string]int{"YYYY": 4, "MM": 2, "DD": 2, "HH24": 2, "MI": 2, "SS": 2}
	rest := text
	seen := map[string]bool{}
	ok := true
	for _, token := range SplitPattern(pattern) {
		field := strings.ToUpper(token[0])
		if width := widths[field]; width > 0 && width <= len(rest) && !seen[field] {
			number, err := strconv.ParseUint(rest[:width], 10, 32)
			fields[field] = int64(number)
			seen[field] = true
			rest = rest[width:]
			ok = err == nil
		} else {
			rest, ok = strings.CutPrefix(rest, literalText(token[0]))
			ok = ok && token[2] == ""
		}
		if !ok {
			break
		}
	}
	if !ok || rest != "" || fields["YYYY"] == 0 || fields["MM"] == 0 || fields["DD"] == 0 {
		return nil, pgerror.Unsupported(`reading "%s" with the pattern "%s"`, text, pattern).
			WithHint("Serac reads YYYY, MM, DD, HH24, MI and SS, each at its full width.")
	}
	if fields["HH24"] > 23 || fields["MI"] > 59 || fields["SS"] > 59 {
		return nil, pgerror.New(pgerror.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, text)
	}
	return fields, nil
}

// Read is to_date or to_timestamp, by the type.
func Read(t datum.Type, text, pattern string, zone *time.Location) (any, error) {
	fields, err := readFields(text, pattern)
	if err != nil {
		return nil, err
	}
	date, err := MakeDate(fields["YYYY"], fields["MM"], fields["DD"])
	if err != nil || t.Is(datum.Date) {
		return date, err
	}
	days, _ := date.(int64)
	clock := fields["HH24"]*datum.Hour + fields["MI"]*datum.Minute + fields["SS"]*datum.Second
	return datum.FromLocal(zone, days*datum.Day+clock), nil
}
