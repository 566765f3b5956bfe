package datum

import (
	"encoding/binary"

	"serac/internal/pgerror"
	"serac/internal/row"
)

// enumSize is that of the OID by which Postgres stores a label.
const enumSize = 4

// Enum has the labels of an enum type. Values are held as their labels.
type Enum struct {
	row.Labels
	places map[string]uint32
}

// NewEnum returns nil if there are no labels.
func NewEnum(labels row.Labels) *Enum {
	if labels == "" {
		return nil
	}
	e := &Enum{Labels: labels, places: map[string]uint32{}}
	for i, label := range labels.List() {
		e.places[label] = uint32(i)
	}
	return e
}

// Len counts the labels, of which a nil enum has none.
func (e *Enum) Len() int {
	if e == nil {
		return 0
	}
	return len(e.places)
}

// Has reports whether a text is one of the labels.
func (e *Enum) Has(label string) bool {
	_, found := e.places[label]
	return found
}

func parseLabel(t Type, text string) (any, error) {
	if !t.Enum.Has(text) {
		return nil, pgerror.New(pgerror.InvalidTextRepresentation, `invalid input value for enum %s: "%s"`, t, text)
	}
	return text, nil
}

// appendKey puts last the labels that the enum no longer has, which a change log may still hold.
func (e *Enum) appendKey(to []byte, label string) []byte {
	if place, found := e.places[label]; found {
		return binary.BigEndian.AppendUint32(to, place)
	}
	return appendBytesKey(binary.BigEndian.AppendUint32(to, uint32(e.Len())), label)
}
