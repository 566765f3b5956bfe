package source

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Replay plays a table's change log on Serac, and returns the rows that it gives. The key's columns must have kept
// their names, and no value may have a bar.
func Replay(serac Session, table string, columns, key []string) ([]string, error) {
	changes, err := serac.Try(fmt.Sprintf("SELECT _sequence, _op, _old_key, %s FROM %s__changes ORDER BY _sequence",
		strings.Join(columns, ", "), table))
	if err != nil {
		return nil, err
	}
	return replay(changes, columns, key)
}

func replay(changes, columns, key []string) ([]string, error) {
	rows := map[string]string{}
	for i, change := range changes {
		fields := strings.SplitN(change, "|", 4)
		operation := fields[1]
		if fields[0] != fmt.Sprint(i+1) {
			return nil, fmt.Errorf("change %d of the log has the number %s", i+1, fields[0])
		}
		if operation == "truncate" {
			clear(rows)
			continue
		}
		oldKey, newKey, err := keysOf(fields[2], fields[3], columns, key)
		if err != nil {
			return nil, err
		}
		if operation == "update" || operation == "delete" {
			if rows[oldKey] == "" {
				return nil, fmt.Errorf("a change of the log finds no row: %.120s", change)
			}
			delete(rows, oldKey)
		}
		if operation == "delete" {
			continue
		}
		if rows[newKey] != "" {
			return nil, fmt.Errorf("a change of the log finds its key taken: %.120s", change)
		}
		rows[newKey] = fields[3]
	}
	return slices.Collect(maps.Values(rows)), nil
}

func keysOf(oldKeyJSON, row string, columns, key []string) (oldKey, newKey string, _ error) {
	values := strings.Split(row, "|")
	for _, column := range key {
		newKey += values[slices.Index(columns, column)] + "|"
	}
	if oldKeyJSON == Null {
		return newKey, newKey, nil
	}
	var old map[string]json.RawMessage
	if err := json.Unmarshal([]byte(oldKeyJSON), &old); err != nil {
		return "", "", err
	}
	for _, column := range key {
		oldKey += strings.Trim(string(old[column]), `"`) + "|"
	}
	return oldKey, newKey, nil
}
