package convert

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	"serac/internal/row"
)

const (
	secondsPerDay = 24 * 60 * 60
	microsPerDay  = secondsPerDay * 1_000_000
	// Postgres counts from 2000, and Iceberg from 1970.
	epochDays   = 10957
	epochMicros = epochDays * microsPerDay
)

const (
	errInfinite   = Unrepresentable("an infinite date or timestamp")
	errEndOfDay   = Unrepresentable("the time 24:00")
	errFarFuture  = Unrepresentable("a timestamp after January of the year 294247")
	infinityWords = "infinity"
)

// isoReader reads DateStyle=ISO. At malformed text it sets failed and goes on, so that its callers check once.
type isoReader struct {
	rest   []byte
	failed bool
}

func (r *isoReader) number() (value, digits int) {
	for ; digits < len(r.rest) && r.rest[digits]-'0' <= 9; digits++ {
		value = value*10 + int(r.rest[digits]-'0')
	}
	r.rest = r.rest[digits:]
	r.failed = r.failed || digits == 0
	return value, digits
}

func (r *isoReader) accept(text string) bool {
	var found bool
	r.rest, found = bytes.CutPrefix(r.rest, []byte(text))
	return found
}

func (r *isoReader) three(separator string) (first, second, third int) {
	first, _ = r.number()
	r.accept(separator)
	second, _ = r.number()
	r.accept(separator)
	third, _ = r.number()
	return first, second, third
}

// days reads a date, and takes its era from the end of the text.
func (r *isoReader) days() int64 {
	var beforeChrist bool
	r.rest, beforeChrist = bytes.CutSuffix(r.rest, []byte(" BC"))
	year, month, day := r.three("-")
	if beforeChrist {
		year = 1 - year
	}
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

func (r *isoReader) micros() int64 {
	hour, minute, second := r.three(":")
	var fraction, digits int
	if r.accept(".") {
		fraction, digits = r.number()
		for ; digits < 6; digits++ {
			fraction *= 10
		}
	}
	return int64((hour*60+minute)*60+second)*1_000_000 + int64(fraction)
}

func (r *isoReader) complete() bool { return !r.failed && len(r.rest) == 0 }

func textDate(to row.Row, value []byte) (row.Row, error) {
	if bytes.HasSuffix(value, []byte(infinityWords)) {
		return nil, errInfinite
	}
	reader := isoReader{rest: value}
	days := reader.days()
	if !reader.complete() {
		return nil, errMalformed
	}
	return binary.BigEndian.AppendUint32(to, uint32(days)), nil
}

func binaryDate(to row.Row, value []byte) (row.Row, error) {
	if len(value) != 4 {
		return nil, errMalformed
	}
	days := int32(binary.BigEndian.Uint32(value))
	if days == math.MaxInt32 || days == math.MinInt32 {
		return nil, errInfinite
	}
	return binary.BigEndian.AppendUint32(to, uint32(days+epochDays)), nil
}

func appendTime(to row.Row, micros int64) (row.Row, error) {
	if micros == microsPerDay {
		return nil, errEndOfDay
	}
	return binary.BigEndian.AppendUint64(to, uint64(micros)), nil
}

func textTime(to row.Row, value []byte) (row.Row, error) {
	reader := isoReader{rest: value}
	micros := reader.micros()
	if !reader.complete() {
		return nil, errMalformed
	}
	return appendTime(to, micros)
}

func binaryTime(to row.Row, value []byte) (row.Row, error) {
	if len(value) != 8 {
		return nil, errMalformed
	}
	return appendTime(to, int64(binary.BigEndian.Uint64(value)))
}

func appendTimestamp(to row.Row, microsSince2000 int64) (row.Row, error) {
	switch {
	case microsSince2000 == math.MaxInt64 || microsSince2000 == math.MinInt64:
		return nil, errInfinite
	case microsSince2000 >= math.MaxInt64-epochMicros:
		return nil, errFarFuture
	default:
		return binary.BigEndian.AppendUint64(to, uint64(microsSince2000+epochMicros)), nil
	}
}

func textTimestamp(to row.Row, value []byte) (row.Row, error) {
	if bytes.HasSuffix(value, []byte(infinityWords)) {
		return nil, errInfinite
	}
	reader := isoReader{rest: value}
	days := reader.days()
	reader.accept(" ")
	micros := reader.micros()
	reader.accept("+00") // the connection's time zone is UTC
	if !reader.complete() {
		return nil, errMalformed
	}
	return appendTimestamp(to, (days-epochDays)*microsPerDay+micros)
}

func binaryTimestamp(to row.Row, value []byte) (row.Row, error) {
	if len(value) != 8 {
		return nil, errMalformed
	}
	return appendTimestamp(to, int64(binary.BigEndian.Uint64(value)))
}
