package harness

import (
	"encoding/json"
	"sync"

	"github.com/stretchr/testify/require"
)

// reader is a running readback.py. It ends with its input, when the tests do.
type reader struct {
	requests *json.Encoder
	replies  *json.Decoder
}

// idleReaders are kept for reuse, since PyIceberg's first read is slow. The key is the path of their Python.
var idleReaders = struct {
	sync.Mutex
	byPython map[string][]reader
}{byPython: map[string][]reader{}}

func (p *Pair) borrowReader() (r reader, giveBack func()) {
	command := p.Python(Script("readback.py"), "--serve")
	giveBack = func() {
		idleReaders.Lock()
		defer idleReaders.Unlock()
		idleReaders.byPython[command.Path] = append(idleReaders.byPython[command.Path], r)
	}
	idleReaders.Lock()
	defer idleReaders.Unlock()
	if idle := idleReaders.byPython[command.Path]; len(idle) > 0 {
		idleReaders.byPython[command.Path] = idle[1:]
		return idle[0], giveBack
	}
	input, output := startPiped(p.T, command)
	return reader{json.NewEncoder(input), json.NewDecoder(output)}, giveBack
}

// RequireEqual has PyIceberg read the replicas, and requires them to equal the publisher's tables.
// It takes the arguments of readback.py.
func (p *Pair) RequireEqual(tables ...string) {
	p.T.Helper()
	r, giveBack := p.borrowReader()
	var reply struct {
		Equal  bool
		Report string
	}
	require.NoError(p.T, r.requests.Encode([][]string{p.Environment(), tables}))
	require.NoError(p.T, r.replies.Decode(&reply), "readback.py has ended")
	giveBack()
	require.True(p.T, reply.Equal, reply.Report)
}
