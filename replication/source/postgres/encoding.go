package postgres

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"serac/internal/pgerror"
	"serac/replication/source"
	"serac/replication/source/postgres/internal/convert"
)

// Serac takes text as the database stores it, and converts it itself. Asked to convert, Postgres fails at the
// first byte that has no UTF-8 form, and its stream can never get past that change. The conversion is still the
// server's own, which is asked for each character once.

// mappingOfCode spells a convert.Mapping in hex. It fails for a code that has none.
const mappingOfCode = `concat_ws(':', encode(code, 'hex'), encode(convert(code, getdatabaseencoding(), 'UTF8'), 'hex'),
	encode(convert(convert(code, getdatabaseencoding(), 'UTF8'), 'UTF8', getdatabaseencoding()), 'hex'))`

// mappingsQuery takes the prefixes of the codes. Only PL/pgSQL can go on after a failure, and a block of it can
// only answer through a setting.
const mappingsQuery = `DO $$
DECLARE
	code bytea;
	mappings text[] := '{}';
BEGIN
	FOR code IN SELECT decode(prefix || to_hex(last), 'hex') FROM unnest(ARRAY[%s]) prefix, generate_series(128, 255) last LOOP
		BEGIN
			mappings := array_append(mappings, ` + mappingOfCode + `);
		EXCEPTION WHEN data_exception THEN
			NULL;
		END;
	END LOOP;
	PERFORM set_config('serac.mappings', to_json(mappings)::text, true);
END $$;
SELECT current_setting('serac.mappings')`

// learnEncoding lets a connection send and receive text beyond ASCII.
func (p *Publisher) learnEncoding(ctx context.Context, conn *connection) error {
	name := conn.EncodingName
	switch name {
	case "UTF8":
		return nil
	case "SQL_ASCII":
		conn.encoding = convert.SQLASCII
		return nil
	}
	key := database{conn.Conn().RemoteAddr().String(), p.connection.Database, conn.Started, name}
	if known, found := knownEncodings.Get(key); found {
		conn.encoding = known
		return nil
	}
	mappings, err := readMappings(ctx, conn)
	if err != nil {
		return err
	}
	conn.encoding = convert.NewEncoding(name, mappings)
	knownEncodings.Add(key, conn.encoding)
	return nil
}

// database keeps what one publisher says from being taken for another's.
type database struct{ address, name, started, encoding string }

// mostKnownEncodings bounds knownEncodings. One takes up to 10 MB.
const mostKnownEncodings = 32

// knownEncodings saves each command and session the second or so that an encoding of several bytes costs the publisher.
var knownEncodings, _ = lru.New[database, *convert.Encoding](mostKnownEncodings) // it only fails for a size below 1

func readMappings(ctx context.Context, conn *connection) ([]convert.Mapping, error) {
	var prefixes []string
	for _, prefix := range convert.CodePrefixes(conn.EncodingName, conn.CharacterBytes) {
		prefixes = append(prefixes, hex.EncodeToString(prefix))
	}
	if prefixes == nil {
		report := pgerror.New(pgerror.FeatureNotSupported, "cannot replicate a database whose encoding is %s", conn.EncodingName).
			WithHint("Restore it into a database with the encoding UTF8.")
		return nil, &source.Refusal{Report: report}
	}
	var spelled []string
	err := conn.query(ctx, &spelled, fmt.Sprintf(mappingsQuery, joinQuoted(prefixes, quoteText)))
	lacksPLpgSQL := hasCode(err, pgerror.UndefinedObject) || hasCode(err, pgerror.InsufficientPrivilege)
	if lacksPLpgSQL {
		spelled, err = askForEachCode(ctx, conn, prefixes)
	}
	if err != nil {
		return nil, err
	}
	return parseMappings(spelled)
}

func askForEachCode(ctx context.Context, conn *connection, prefixes []string) (spelled []string, _ error) {
	const query = "SELECT to_json(" + mappingOfCode + ") FROM decode('%s%x', 'hex') code"
	for _, prefix := range prefixes {
		for last := 128; last <= 255; last++ {
			var mapping string
			err := conn.query(ctx, &mapping, fmt.Sprintf(query, prefix, last))
			switch {
			case err == nil:
				spelled = append(spelled, mapping)
			case !hasCode(err, pgerror.UntranslatableCharacter) && !hasCode(err, pgerror.CharacterNotInRepertoire):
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

// encode converts a statement for the server. Only a name that the user gave can have a character that it lacks.
func (s server) encode(sql string) (string, error) {
	encoded, ok := s.encoding.Encode(sql)
	if !ok {
		report := pgerror.New(pgerror.UntranslatableCharacter, "a name has a character that the publisher's encoding %s lacks", s.EncodingName).
			WithHint("Check the names of the publications.")
		return "", &source.Refusal{Report: report}
	}
	return encoded, nil
}
