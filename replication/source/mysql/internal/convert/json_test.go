package convert

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/require"
)

// jsonDocuments has the binary form of each text.
var jsonDocuments = map[string]string{
	`{"a": [1, "x", null], "bc": 70000}`: nestedJSON,
	`{"k": -70000}`:                      "01 01000000 14000000 13000000 0100 07 90eefeff 6b",
	`[false, 4294967295]`:                "03 02000000 12000000 04 02000000 08 ffffffff",
	`{}`:                                 "00 0000 0400",
	`-1`:                                 "05 ffff",
	`18446744073709551615`:               "0a ffffffffffffffff",
	`1.5`:                                "0b 000000000000f83f",
	`2.0`:                                "0b 0000000000000040",
	`1e15`:                               "0b 00003426f56b0c43",
	`"\"\n\u0001é"`:                      "0c 05 220a01c3a9",
	`-0.50`:                              "0f f6 04 0302 7fcd",
	`"2024-02-29"`:                       "0f 0a 08 0000000000bab219",
	`"2024-02-29 12:34:56.789000"`:       "0f 0c 08 080a0cb8c8bab219",
	`"-00:00:01.000000"`:                 "0f 0b 08 000000ffffffffff",
	`"base64:type15:yv4="`:               "0f 0f 02 cafe",
}

func TestJSON(t *testing.T) {
	for wanted, encoded := range jsonDocuments {
		document := unhex(encoded)
		cell, err := appendJSON(nil, document)
		require.NoError(t, err, wanted)
		require.Equal(t, string(textCell(wanted)), string(cell))
		for length := 1; length < len(document); length++ {
			_, err := appendJSON(nil, document[:length])
			require.ErrorIs(t, err, errJSON, "%d bytes of %s", length, wanted)
		}
	}
}

func TestDamagedJSON(t *testing.T) {
	for name, encoded := range map[string]string{
		"unknown kind":             "0d 00",
		"unknown literal":          "04 03",
		"not a number":             "0b 010000000000f87f",
		"endless length":           "0c ffffffffffffffffffffff",
		"more members than bytes":  "03 ffffffff 08000000",
		"value beyond the end":     "02 0100 0700 0c ffff",
		"key beyond the end":       "00 0100 0b00 ffff 0100 04 0000",
		"array that holds itself":  "02 0100 0700 02 0000",
		"scale above precision":    "0f f6 03 0102 80",
		"decimal without a digit":  "0f f6 02 0000",
		"date without eight bytes": "0f 0a 01 00",
	} {
		_, err := appendJSON(nil, unhex(encoded))
		require.ErrorIs(t, err, errJSON, name)
	}
}

// nestedArrays returns arrays to some depth. All members of one array point to the same next one.
func nestedArrays(depth, members int) []byte {
	inner := unhex("0000 0400")
	for range depth - 1 {
		entriesEnd := 4 + 3*members
		outer := binary.LittleEndian.AppendUint16(nil, uint16(members))
		outer = binary.LittleEndian.AppendUint16(outer, uint16(entriesEnd+len(inner)))
		for range members {
			outer = append(outer, replication.JSONB_SMALL_ARRAY, byte(entriesEnd), 0)
		}
		inner = append(outer, inner...)
	}
	return append([]byte{replication.JSONB_SMALL_ARRAY}, inner...)
}

func TestTheDepthOfJSONHasALimit(t *testing.T) {
	cell, err := appendJSON(nil, nestedArrays(maxJSONDepth, 1))
	require.NoError(t, err)
	require.Equal(t, textCell(strings.Repeat("[", maxJSONDepth)+strings.Repeat("]", maxJSONDepth)), cell)

	_, err = appendJSON(nil, nestedArrays(maxJSONDepth+1, 1))
	require.ErrorIs(t, err, errJSONDepth)
}

func TestJSONThatSharesItsValuesIsRefused(t *testing.T) {
	// These 200 bytes would print a million arrays, and each ten more would double that.
	_, err := appendJSON(nil, nestedArrays(20, 2))
	require.ErrorIs(t, err, errJSON)
}

func FuzzJSON(f *testing.F) {
	for _, encoded := range jsonDocuments {
		f.Add(unhex(encoded))
	}
	f.Add(nestedArrays(20, 2))
	f.Fuzz(func(t *testing.T, document []byte) {
		cell, err := appendJSON(nil, document)
		if _, adjusted := errors.AsType[Unrepresentable](err); err != nil && !adjusted {
			return
		}
		require.True(t, json.Valid(cell[4:]), "%q", cell[4:])
		require.Less(t, len(cell), 16*len(document)+64)
	})
}
