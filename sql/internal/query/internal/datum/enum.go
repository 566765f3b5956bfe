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
	ranks map[string]uint32
}

// NewEnum returns nil if there are no labels.
func NewEnum(labels row.Labels) *Enum {
	if labels == "" {
		return nil
	}
	e := &Enum{Labels: labels, ranks: map[string]uint32{}}
	for i, label := range labels.List() {
		e.ranks[label] = uint32(i)
	}
	return e
}

// Len counts the labels, of which a nil enum has none.
func (e *Enum) Len() int {
	if e == nil {
		return 0
	}
	return len(e.ranks)
}

// Has reports whether a text is one of the labels.
func (e *Enum) Has(label string) bool {
	_, found := e.ranks[label]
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
	if rank, found := e.ranks[label]; found {
		return binary.BigEndian.AppendUint32(to, rank)
	}
	return appendBytesKey(binary.BigEndian.AppendUint32(to, uint32(e.Len())), label)
}
