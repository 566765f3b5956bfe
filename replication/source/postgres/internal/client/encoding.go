package client

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/convert"
	"serac/replication/source/postgres/internal/quote"
)

// Serac takes text as the database stores it, and converts it itself. Asked to convert, Postgres fails at the
// first byte that has no UTF-8 form, and its stream can never get past that change. The conversion is still the
// server's own: Serac asks it once for the UTF-8 form of each character.

// mappingOfCode spells a convert.Mapping in hex. It fails for a code that has none.
const mappingOfCode = `concat_ws(':', encode(code, 'hex'),
	encode(convert(code, getdatabaseencoding(), 'UTF8'), 'hex'),
	encode(convert(convert(code, getdatabaseencoding(), 'UTF8'), 'UTF8', getdatabaseencoding()), 'hex'))`

// mappingsQuery lists the mappings of the codes that start with some prefixes, which are its format argument. Only
// PL/pgSQL can go on after a code fails to convert, and a block of it can only answer through a setting.
const mappingsQuery = `DO $$
DECLARE
	code bytea;
	mappings text[] := '{}';
BEGIN
	FOR code IN SELECT decode(prefix || to_hex(last), 'hex')
		FROM unnest(ARRAY[%s]) prefix, generate_series(128, 255) last
	LOOP
		BEGIN
			mappings := array_append(mappings, ` + mappingOfCode + `);
		EXCEPTION WHEN data_exception THEN
			NULL;
		END;
	END LOOP;
	PERFORM set_config('serac.mappings', to_json(mappings)::text, true);
END $$;
SELECT current_setting('serac.mappings')`

// readEncoding returns the encoding of the connection's database, which is nil for UTF-8.
func readEncoding(ctx context.Context, conn *Conn, database string) (*convert.Encoding, error) {
	name := conn.EncodingName
	switch name {
	case "UTF8":
		return nil, nil
	case "SQL_ASCII":
		return convert.SQLASCII, nil
	}
	key := encodingKey{conn.Raw.Conn().RemoteAddr().String(), database, conn.Started, name}
	if known, found := knownEncodings.Get(key); found {
		return known, nil
	}
	mappings, err := readMappings(ctx, conn)
	if err != nil {
		return nil, err
	}
	encoding := convert.NewEncoding(name, mappings)
	knownEncodings.Add(key, encoding)
	return encoding, nil
}

// encodingKey names a database of one server process, so that one publisher's mappings are never used for another.
type encodingKey struct{ address, database, started, encoding string }

// mostKnownEncodings bounds knownEncodings. One takes up to 10 MB.
const mostKnownEncodings = 32

// knownEncodings is a cache, since the mappings of a multibyte encoding cost the publisher about a second.
// lru.New only fails for a size below 1.
var knownEncodings, _ = lru.New[encodingKey, *convert.Encoding](mostKnownEncodings)

func readMappings(ctx context.Context, conn *Conn) ([]convert.Mapping, error) {
	var prefixes []string
	for _, prefix := range convert.CodePrefixes(conn.EncodingName, conn.CharacterBytes) {
		prefixes = append(prefixes, hex.EncodeToString(prefix))
	}
	if prefixes == nil {
		report := pgerror.New(pgerror.FeatureNotSupported,
			"cannot replicate a database whose encoding is %s", conn.EncodingName).
			WithHint("Restore it into a database with the encoding UTF8.")
		return nil, &source.Refusal{Report: report}
	}
	var spelled []string
	err := conn.Query(ctx, &spelled, fmt.Sprintf(mappingsQuery, quote.Texts(prefixes)))
	lacksPLpgSQL := HasCode(err, pgerror.UndefinedObject, pgerror.InsufficientPrivilege)
	if lacksPLpgSQL {
		spelled, err = askForEachCode(ctx, conn, prefixes)
	}
	if err != nil {
		return nil, err
	}
	return parseMappings(spelled)
}

func askForEachCode(ctx context.Context, conn *Conn, prefixes []string) (spelled []string, _ error) {
	const query = "SELECT to_json(" + mappingOfCode + ") FROM decode('%s%x', 'hex') code"
	for _, prefix := range prefixes {
		for last := 128; last <= 255; last++ {
			var mapping string
			err := conn.Query(ctx, &mapping, fmt.Sprintf(query, prefix, last))
			switch {
			case err == nil:
				spelled = append(spelled, mapping)
			case !HasCode(err, pgerror.UntranslatableCharacter, pgerror.CharacterNotInRepertoire):
				return nil, err
			}
		}
	}
	return spelled, nil
}

func parseMappings(spelled []string) (mappings []convert.Mapping, _ error) {
	for _, line := range spelled {
		var m convert.Mapping
		if _, err := fmt.Sscanf(strings.ReplaceAll(line, ":", " "), "%x %x %x", &m.Code, &m.Text, &m.Back); err != nil {
			return nil, fmt.Errorf("the publisher's mapping %q: %w", line, err)
		}
		mappings = append(mappings, m)
	}
	return mappings, nil
}

// Encode converts a statement for the server. Only a name that the user gave can have a character that it lacks.
func (s Server) Encode(sql string) (string, error) {
	encoded, ok := s.Encoding.Encode(sql)
	if !ok {
		report := pgerror.New(pgerror.UntranslatableCharacter,
			"a name has a character that the publisher's encoding %s lacks", s.EncodingName).
			WithHint("Check the names of the publications.")
		return "", &source.Refusal{Report: report}
	}
	return encoded, nil
}
