package source

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ChangeLog says how to replay one. The key's columns must have kept their names, and no value may have a bar.
type ChangeLog struct {
	Columns, Key []string
	// Lenient lets a change name a row that the log lacks, or insert one that it has. The source sends such changes
	// after a migration that adds or removes rows, which the log gets only later.
	Lenient bool
}

// Replay plays a table's log on Serac, and returns the rows that it gives.
func (l ChangeLog) Replay(serac Session, table string) ([]string, error) {
	changes, err := serac.Try(fmt.Sprintf("SELECT _sequence, _op, _old_key, %s FROM %s__changes ORDER BY _sequence",
		strings.Join(l.Columns, ", "), table))
	if err != nil {
		return nil, err
	}
	return l.play(changes)
}

func (l ChangeLog) play(changes []string) ([]string, error) {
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
		oldKey, newKey, err := l.keysOf(fields[2], fields[3])
		if err != nil {
			return nil, err
		}
		if operation == "update" || operation == "delete" {
			if rows[oldKey] == "" && !l.Lenient {
				return nil, fmt.Errorf("a change of the log finds no row: %.120s", change)
			}
			delete(rows, oldKey)
		}
		if operation == "delete" {
			continue
		}
		if rows[newKey] != "" && !l.Lenient {
			return nil, fmt.Errorf("a change of the log finds its key taken: %.120s", change)
		}
		rows[newKey] = fields[3]
	}
	return slices.Collect(maps.Values(rows)), nil
}

func (l ChangeLog) keysOf(oldKeyJSON, row string) (oldKey, newKey string, _ error) {
	values := strings.Split(row, "|")
	for _, column := range l.Key {
		newKey += values[slices.Index(l.Columns, column)] + "|"
	}
	if oldKeyJSON == Null {
		return newKey, newKey, nil
	}
	var old map[string]json.RawMessage
	if err := json.Unmarshal([]byte(oldKeyJSON), &old); err != nil {
		return "", "", err
	}
	for _, column := range l.Key {
		oldKey += strings.Trim(string(old[column]), `"`) + "|"
	}
	return oldKey, newKey, nil
}
