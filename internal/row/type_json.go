package row

import (
	"encoding/json"
	"fmt"
)

// storedType is a Type as the catalog's database and tables' fingerprints hold it.
type storedType struct {
	Kind      Kind `json:"kind"`
	Precision int  `json:"precision,omitempty"`
	Scale     int  `json:"scale,omitempty"`
	// List marks a list of the primitive that the fields above describe.
	List bool `json:"list,omitempty"`
	// Fields are those of any other nested type.
	Fields []Field `json:"fields,omitempty"`
}

// MarshalJSON writes the stored form.
func (t Type) MarshalJSON() ([]byte, error) {
	element := t.Element()
	if element.IsNested() {
		return json.Marshal(storedType{Kind: t.Kind, Fields: t.Fields()})
	}
	return json.Marshal(storedType{
		Kind:      element.Kind,
		Precision: element.Precision,
		Scale:     element.Scale,
		List:      t.IsList(),
	})
}

// UnmarshalJSON reads the stored form.
func (t *Type) UnmarshalJSON(encoded []byte) error {
	var stored storedType
	if err := json.Unmarshal(encoded, &stored); err != nil {
		return err
	}
	decoded := Type{Kind: stored.Kind, Precision: stored.Precision, Scale: stored.Scale}
	switch fields := stored.Fields; {
	case stored.Kind == Struct:
		decoded = StructOf(fields...)
	case stored.Kind == List && len(fields) == 1:
		decoded = ListOf(fields[0].Type)
	case stored.Kind == Map && len(fields) == 2:
		decoded = MapOf(fields[0].Type, fields[1].Type)
	case decoded.IsNested() || len(fields) > 0:
		return fmt.Errorf("a %s cannot have %d fields", stored.Kind, len(fields))
	}
	if stored.List {
		decoded = ListOf(decoded)
	}
	*t = decoded
	return nil
}
