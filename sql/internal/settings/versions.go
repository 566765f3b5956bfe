package settings

import (
	"strings"
	"time"

	"serac/internal/pgerror"
	"serac/sql/internal/query"
)

// These choose which version of the tables a query reads.
const asOfKey, liveReadsKey = "serac.as_of", "serac.live_reads"

// checkMoment fixes the instant at once, so that neither 'now' nor a later SET TimeZone moves it.
func (s Settings) checkMoment(name, value string) (string, error) {
	if strings.TrimSpace(value) == "" {
		return "", nil
	}
	normal, err := query.NormalizeMoment(value, s.Get("timezone"))
	if err != nil {
		return "", invalid(name, value).WithDetail("%s.", pgerror.From(err, "").Message).
			WithHint("Write a timestamp, such as '2030-01-31 12:00+00', or '' for the present.")
	}
	return normal, nil
}

// AsOf returns the time of serac.as_of, if that is set.
func (s Settings) AsOf() (_ time.Time, isSet bool) {
	text := s.Get(asOfKey)
	if text == "" {
		return time.Time{}, false
	}
	moment, _ := query.ParseMoment(text) // checkMoment has printed it
	return moment, true
}

// LiveReads reports whether serac.live_reads is on.
func (s Settings) LiveReads() bool { return s.Get(liveReadsKey) == "on" }
