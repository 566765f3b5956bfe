// Package icu sorts text and maps its case with the copy of ICU that DuckDB brings along.
//
// DuckDB's own COLLATE would not do: it knows no locale keywords or rules, and takes texts with one sort key for equal.
package icu

/*
#include <stdint.h>
#include <stdlib.h>

// DuckDB's libraries come without ICU's headers. These declarations are from its stable C API.
typedef struct UCollator UCollator;
typedef struct UCaseMap UCaseMap;

UCollator *ucol_open(const char *locale, int *status);
UCollator *ucol_openRules(const uint16_t *rules, int32_t length, int normalization, int strength, void *where, int *status);
void ucol_close(UCollator *);
const uint16_t *ucol_getRules(const UCollator *, int32_t *length);
int32_t ucol_getSortKey(const UCollator *, const uint16_t *text, int32_t length, uint8_t *key, int32_t capacity);
int ucol_strcollUTF8(const UCollator *, const char *a, int32_t aLength, const char *b, int32_t bLength, int *status);

UCaseMap *ucasemap_open(const char *locale, uint32_t options, int *status);
void ucasemap_close(UCaseMap *);
int32_t ucasemap_utf8ToLower(const UCaseMap *, char *to, int32_t capacity, const char *text, int32_t length, int *status);
int32_t ucasemap_utf8ToUpper(const UCaseMap *, char *to, int32_t capacity, const char *text, int32_t length, int *status);

// None of these keeps a pointer, so Go may leave the buffers on its stack.
#cgo noescape ucol_getSortKey
#cgo nocallback ucol_getSortKey
#cgo noescape ucol_strcollUTF8
#cgo nocallback ucol_strcollUTF8
*/
import "C"

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unicode/utf16"
	"unsafe"

	_ "github.com/duckdb/duckdb-go-bindings" // links ICU
)

// useDefault is UCOL_DEFAULT, and defaultStrength UCOL_DEFAULT_STRENGTH.
const (
	useDefault      = -1
	defaultStrength = 2
)

// Locale is an open collator and case map. It is safe for concurrent use, and needs no closing.
type Locale struct {
	collator *C.UCollator
	cases    *C.UCaseMap
}

// Open returns the locale for a language tag or an ICU locale id. The collation rules are added to the locale's own.
func Open(name, rules string) (*Locale, error) {
	id := C.CString(withData(name))
	defer C.free(unsafe.Pointer(id))
	// A status above zero is a failure, and makes the later calls do nothing.
	var status C.int
	collator := C.ucol_open(id, &status)
	if rules != "" && status <= 0 {
		collator = tailor(collator, rules, &status)
	}
	cases := C.ucasemap_open(id, 0, &status)
	opened := Locale{collator, cases}
	if status > 0 {
		opened.close()
		return nil, fmt.Errorf("ICU fails with status %d", status)
	}
	locale := new(opened)
	runtime.AddCleanup(locale, Locale.close, opened)
	return locale, nil
}

// withData renames the two kinds of Norwegian, whose rules DuckDB's data has only under "no".
func withData(name string) string {
	language := name[:strings.IndexAny(name+"-", "-_@")]
	if language == "nb" || language == "nn" {
		return "no" + name[len(language):]
	}
	return name
}

// tailor closes a collator, and returns one with more rules.
func tailor(base *C.UCollator, rules string, status *C.int) *C.UCollator {
	defer C.ucol_close(base)
	var length C.int32_t
	own := (*uint16)(C.ucol_getRules(base, &length))
	all := slices.Concat(unsafe.Slice(own, length), utf16.Encode([]rune(rules)))
	return C.ucol_openRules((*C.uint16_t)(&all[0]), C.int32_t(len(all)), useDefault, defaultStrength, nil, status)
}

func (l Locale) close() {
	C.ucol_close(l.collator)
	C.ucasemap_close(l.cases)
}

// AppendKey appends bytes that sort as the text does. They end with their only zero.
func (l *Locale) AppendKey(to []byte, text string) []byte {
	defer runtime.KeepAlive(l)
	units := make([]uint16, 0, 128)
	for _, r := range text {
		units = utf16.AppendRune(units, r)
	}
	// The first guess nearly always suffices.
	for size := 2*len(units) + 16; ; {
		to = slices.Grow(to, size)
		room := to[len(to):cap(to)]
		size = int(C.ucol_getSortKey(l.collator, (*C.uint16_t)(unsafe.SliceData(units)), C.int32_t(len(units)),
			(*C.uint8_t)(&room[0]), C.int32_t(len(room))))
		if size <= len(room) {
			return to[:len(to)+size]
		}
	}
}

// Compare returns -1, 0 or 1, as the keys of two texts would. It stops at the first difference that decides.
func (l *Locale) Compare(a, b string) int {
	defer runtime.KeepAlive(l)
	var status C.int
	return int(C.ucol_strcollUTF8(l.collator, characters(a), C.int32_t(len(a)), characters(b),
		C.int32_t(len(b)), &status))
}

func characters(text string) *C.char { return (*C.char)(unsafe.Pointer(unsafe.StringData(text))) }

// Lower maps text to lower case.
func (l *Locale) Lower(text string) string {
	return l.mapCase(text, func(to *C.char, capacity C.int32_t, status *C.int) C.int32_t {
		return C.ucasemap_utf8ToLower(l.cases, to, capacity, characters(text), C.int32_t(len(text)), status)
	})
}

// Upper maps text to upper case.
func (l *Locale) Upper(text string) string {
	return l.mapCase(text, func(to *C.char, capacity C.int32_t, status *C.int) C.int32_t {
		return C.ucasemap_utf8ToUpper(l.cases, to, capacity, characters(text), C.int32_t(len(text)), status)
	})
}

// mapCase calls convert again if the result is longer than its buffer.
func (l *Locale) mapCase(text string, convert func(to *C.char, capacity C.int32_t, status *C.int) C.int32_t) string {
	defer runtime.KeepAlive(l)
	for size := len(text); ; {
		mapped := make([]byte, size+1)
		var status C.int
		size = int(convert((*C.char)(unsafe.Pointer(&mapped[0])), C.int32_t(len(mapped)), &status))
		if size <= len(mapped) {
			return string(mapped[:size])
		}
	}
}
