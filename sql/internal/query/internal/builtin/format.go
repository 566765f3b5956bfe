package builtin

import (
	"regexp"
	"strings"

	"serac/internal/pgerror"
	"serac/sql/internal/query/internal/builtin/datetime"
	"serac/sql/internal/query/internal/datum"
	"serac/sql/internal/query/internal/scalar"
)

func formatMoment(c call) scalar.Expr {
	zone := c.zoneOf(c.args[0].Type)
	known := datetime.SplitPattern(as[string](c.args[1].Value))
	c.signature += as[string](c.args[1].Value)
	return c.computed(try2(func(moment int64, pattern string) (any, error) {
		if known == nil {
			return datetime.SplitPattern(pattern).Format(moment, zone)
		}
		return known.Format(moment, zone)
	}))
}

func readMoment(c call) scalar.Expr {
	return c.computed(try2(func(text, pattern string) (any, error) {
		return datetime.Read(c.result, text, pattern, c.Zone)
	}))
}

func formattingFunctions(c catalog) {
	c.add(forTypes(timestamps, "to_char(X,text) text"), formatMoment)
	c.add(forTypes("int4 int8 numeric", "to_char(X,text) text"), func(c call) scalar.Expr {
		return c.with(c.Coerce(c.args[0], datum.Numeric), c.args[1]).computed(try2(formatNumber))
	})
	c.add(forTypes("float4 float8 interval", "to_char(X,text) text"), unsupported)
	c.add("to_date(text,text) date; to_timestamp(text,text) timestamptz", readMoment)
}

// numberPattern has the patterns of to_char that Serac knows: FM, a prefix, the whole part, the fraction and a suffix.
var numberPattern = regexp.MustCompile(`^(FM|fm)?([$€£]?)([90](?:[90,]*[90])?)(?:\.([90]+))?(%?)$`)

func formatNumber(text, pattern string) (any, error) {
	parts := numberPattern.FindStringSubmatch(pattern)
	number := datum.MustDecimal(text)
	if parts == nil || !number.IsFinite() {
		return nil, pgerror.Unsupported(`to_char of %s with the pattern "%s"`, text, pattern).
			WithHint("Serac knows patterns such as FM999,990.00.")
	}
	fill := parts[1] == ""
	wholePattern := parts[3]
	fractionPattern := parts[4]
	rounded, negative := strings.CutPrefix(number.Round(len(fractionPattern), datum.Nearest).String(), "-")
	whole, fraction, _ := strings.Cut(rounded, ".")
	places := len(wholePattern) - strings.Count(wholePattern, ",")
	switch {
	case len(whole) > places:
		whole = strings.Repeat("#", places)
		fraction = strings.Repeat("#", len(fraction))
	case !fill:
		fraction = fraction[:max(len(strings.TrimRight(fraction, "0")), strings.LastIndex(fractionPattern, "0")+1)]
	}
	if whole == "0" && fraction != "" {
		whole = ""
	}
	digits := fillDigits(whole, wholePattern)
	sign := " "
	padding := strings.Repeat(" ", len(wholePattern)-len(digits))
	if !fill {
		sign = ""
		padding = ""
	}
	if negative {
		sign = "-"
	}
	if fractionPattern != "" {
		digits += "." + fraction
	}
	return parts[2] + padding + sign + digits + parts[5], nil
}

// fillDigits fills a pattern from its end, as far as there are digits or the pattern has zeros.
func fillDigits(digits, pattern string) string {
	placed := []byte(pattern)
	firstZero := strings.Index(pattern+"0", "0")
	i := len(pattern) - 1
	for ; i >= 0 && (digits != "" || i >= firstZero); i-- {
		if placed[i] != ',' && digits == "" {
			placed[i] = '0'
		} else if placed[i] != ',' {
			placed[i], digits = digits[len(digits)-1], digits[:len(digits)-1]
		}
	}
	return string(placed[i+1:])
}
