package copyformat

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"

	"serac/internal/pgerror"
)

const (
	maxRowBytes   = 256 << 20
	endMarker     = `\.`
	byteOrderMark = "\uFEFF"
)

// Decoder reads rows. Lines may end in LF, CR LF or CR, and a byte order mark at the start is passed over.
type Decoder struct {
	format *Format
	input  *bufio.Reader
	// Line is the number of the last row that was read, with the header, from 1.
	Line int

	// content has the bytes of all the row's values, and spans says where each one is.
	content []byte
	spans   []span
	values  [][]byte
	// raw is the current field as it was written.
	raw []byte
}

type span struct {
	end  int
	null bool
}

// NewDecoder starts reading.
func (f *Format) NewDecoder(input io.Reader) *Decoder {
	return &Decoder{format: f, input: bufio.NewReaderSize(input, 64<<10), content: []byte{}}
}

func badFormat(format string, args ...any) *pgerror.Error {
	return pgerror.New(pgerror.BadCopyFileFormat, format, args...)
}

// Next returns a row's values in wire format, which are valid until the next call, or io.EOF.
func (d *Decoder) Next() ([][]byte, error) {
	if d.Line == 0 {
		if err := d.start(); err != nil {
			return nil, err
		}
	}
	if err := d.readRow(); err != nil {
		return nil, err
	}
	switch columns := d.format.columns; {
	case len(d.values) < len(columns):
		return nil, badFormat("missing data for column %q", columns[len(d.values)]).
			WithHint("Check the format and the delimiter, and remove blank lines.")
	case len(d.values) > len(columns):
		return nil, badFormat("extra data after last expected column").
			WithHint("Check the format, the delimiter and the list of columns.")
	default:
		return d.values, nil
	}
}

func (d *Decoder) start() error {
	if d.format.Binary {
		return d.readBinaryHeader()
	}
	if _, err := d.skip(byteOrderMark); err != nil || !d.format.header {
		return err
	}
	if err := d.readRow(); err != nil || !d.format.matchHeader {
		return err
	}
	if len(d.values) != len(d.format.columns) {
		return badFormat("wrong number of fields in header line: got %d, expected %d",
			len(d.values), len(d.format.columns))
	}
	for i, name := range d.format.columns {
		if string(d.values[i]) != name {
			return badFormat("column name mismatch in header line field %d: got %q, expected %q",
				i+1, d.values[i], name)
		}
	}
	return nil
}

// skip passes over a text if it comes next.
func (d *Decoder) skip(text string) (found bool, err error) {
	next, err := d.input.Peek(len(text))
	found = string(next) == text
	if found {
		_, err = d.input.Discard(len(text))
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return found, err
}

func (d *Decoder) readRow() (err error) {
	d.Line++
	d.content = d.content[:0]
	d.spans = d.spans[:0]
	d.values = d.values[:0]
	if d.format.Binary {
		err = d.readBinaryRow()
	} else {
		err = d.readLine()
	}
	start := 0
	for _, s := range d.spans {
		value := d.content[start:s.end]
		start = s.end
		if s.null {
			value = nil
		}
		d.values = append(d.values, value)
	}
	return err
}

func (d *Decoder) readLine() error {
	if _, err := d.input.Peek(1); err != nil {
		return err
	}
	for more := true; more; {
		var err error
		if more, err = d.readField(); err != nil {
			return err
		}
		number := len(d.spans)
		if !more && number == 0 && string(d.raw) == endMarker {
			return d.end()
		}
		null := string(d.raw) == d.format.null
		start := d.startOfField()
		if number < len(d.format.columns) {
			null = null && !d.format.forceNotNull[number] ||
				!null && d.format.forceNull[number] && string(d.content[start:]) == d.format.null
		}
		// One field too many is enough for the error.
		if number <= len(d.format.columns) {
			d.spans = append(d.spans, span{len(d.content), null})
		}
	}
	return nil
}

func (d *Decoder) startOfField() int {
	if len(d.spans) == 0 {
		return 0
	}
	return d.spans[len(d.spans)-1].end
}

// end makes sure that no row is lost behind the marker.
func (d *Decoder) end() error {
	rest, err := io.ReadAll(io.LimitReader(d.input, 1024))
	switch {
	case err != nil:
		return err
	case len(rest) == 1024 || len(bytes.TrimSpace(rest)) > 0:
		return badFormat("there is data after the end-of-copy marker").
			WithHint(`If \. is a value, put it in quotes, or in text format write \\. for it.`)
	default:
		return io.EOF
	}
}

// readField adds a value to content, and reports whether the line has more.
func (d *Decoder) readField() (more bool, err error) {
	f := d.format
	d.raw = d.raw[:0]
	for quoted := false; len(d.content) <= maxRowBytes && len(d.raw) <= maxRowBytes; {
		c, err := d.input.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && quoted:
			return false, badFormat("unterminated CSV quoted field")
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil:
			return false, err
		case quoted:
		case c == f.delimiter || c == '\n':
			return c != '\n', nil
		case c == '\r':
			_, err := d.skip("\n")
			return false, err
		}
		d.raw = append(d.raw, c)
		switch {
		case !f.csv && c == '\\':
			err = d.readEscape()
		case quoted && c == f.escape && d.nextIs(f.quote, f.escape):
			c, err = d.input.ReadByte()
			d.content = append(d.content, c)
		case f.csv && c == f.quote:
			quoted = !quoted
		default:
			d.content = append(d.content, c)
		}
		if err != nil {
			return false, err
		}
	}
	return false, errRowTooLong()
}

func errRowTooLong() error {
	return pgerror.New(pgerror.ProgramLimitExceeded, "a row of COPY is longer than %d MB", maxRowBytes>>20).
		WithHint("Check for a quote that is never closed.")
}

// nextIs leaves a failure to the next read.
func (d *Decoder) nextIs(characters ...byte) bool {
	next, _ := d.input.Peek(1)
	return len(next) == 1 && bytes.IndexByte(characters, next[0]) >= 0
}

var (
	octalDigits = []byte("01234567")
	hexDigits   = []byte("0123456789abcdefABCDEF")
)

// readEscape reads what follows a backslash.
func (d *Decoder) readEscape() error {
	c, err := d.input.ReadByte()
	if errors.Is(err, io.EOF) {
		return badFormat("the data ends with a backslash")
	}
	d.raw = append(d.raw, c)
	switch {
	case bytes.IndexByte(octalDigits, c) >= 0:
		c = d.readNumber([]byte{c}, octalDigits, 3, 8)
	case c == 'x' && d.nextIs(hexDigits...):
		c = d.readNumber(nil, hexDigits, 2, 16)
	case c != 0 && bytes.IndexByte(escapeLetters[:], c) >= 0:
		c = byte(bytes.IndexByte(escapeLetters[:], c))
	}
	d.content = append(d.content, c)
	return err
}

func (d *Decoder) readNumber(digits, allowed []byte, most, base int) byte {
	for len(digits) < most && d.nextIs(allowed...) {
		c, _ := d.input.ReadByte() // nextIs has seen it
		digits = append(digits, c)
		d.raw = append(d.raw, c)
	}
	number, _ := strconv.ParseUint(string(digits), base, 16) // all digits are valid
	return byte(number)
}
