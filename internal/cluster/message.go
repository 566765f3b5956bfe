package cluster

import (
	"bytes"
	"encoding/gob"
	"log/slog"
)

// Encode turns a lease's note, a request or a reply into bytes.
func Encode(message any) []byte {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(message); err != nil {
		slog.Error("could not encode a message for another server", "error", err)
	}
	return encoded.Bytes()
}

// Decode undoes Encode.
func Decode(encoded []byte, message any) error {
	return gob.NewDecoder(bytes.NewReader(encoded)).Decode(message)
}
