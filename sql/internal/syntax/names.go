package syntax

import (
	"regexp"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"serac/internal/pgerror"
)

// Any name may start with the database's, as in db.schema.table. Parse takes that part off wherever it stands, so that
// no other code has to know of it. The text of a view then also means the same under any name of the database.

// The most parts that a name has without its database: schema.table, and schema.table.column.
const objectParts, columnParts = 2, 3

// longName is a name as it was written, with more parts than it has without its database.
type longName struct {
	parts []string
	// most is objectParts or columnParts.
	most int
	// location counts bytes from 0, and is -1 if it is unknown.
	location int32
}

func (n longName) check(database string) error {
	var report *pgerror.Error
	spelled := strings.Join(n.parts, ".")
	switch {
	case len(n.parts) > n.most+1:
		report = pgerror.New(pgerror.SyntaxError, "improper qualified name (too many dotted names): %s", spelled)
	case n.parts[0] != database:
		report = pgerror.New(pgerror.FeatureNotSupported, "cross-database references are not implemented: %q", spelled).
			WithHint("This session's database is %q.", database)
	default:
		return nil
	}
	report.Position = int(n.location) + 1
	return report
}

// CheckDatabase refuses a statement that names an object of another database.
func (s Statement) CheckDatabase(database string) error {
	for _, name := range s.longNames {
		if err := name.check(database); err != nil {
			return err
		}
	}
	return nil
}

// WithoutDatabase does for a name that was given as a string what Parse and CheckDatabase do.
func WithoutDatabase(parts []string, database string) ([]string, error) {
	if len(parts) <= objectParts {
		return parts, nil
	}
	if err := (longName{parts, objectParts, -1}).check(database); err != nil {
		return nil, err
	}
	return parts[1:], nil
}

// mayHaveLongNames looks for two dots with one token between them, which spares most statements a walk of their trees.
func mayHaveLongNames(tokens []*pg_query.ScanToken) bool {
	sinceDot := 2
	for _, token := range tokens {
		switch token.Token {
		case pg_query.Token_SQL_COMMENT, pg_query.Token_C_COMMENT:
		case pg_query.Token_ASCII_46:
			if sinceDot == 1 {
				return true
			}
			sinceDot = 0
		default:
			sinceDot++
		}
	}
	return false
}

// shortenNames removes the database from all names in a tree, and returns those names as they were.
func shortenNames(tree *pg_query.Node) (names []longName) {
	shorten := func(parts *[]*pg_query.Node, most int, location int32) {
		if len(*parts) > most {
			names = append(names, longName{Names(*parts), most, location})
			*parts = (*parts)[len(*parts)-most:]
		}
	}
	for _, message := range messagesOf(tree) {
		switch node := message.(type) {
		case *pg_query.RangeVar:
			if node.Catalogname != "" {
				names = append(names, longName{
					[]string{node.Catalogname, node.Schemaname, node.Relname}, objectParts, node.Location,
				})
				node.Catalogname = ""
			}
		case *pg_query.ColumnRef:
			shorten(&node.Fields, columnParts, node.Location)
		case *pg_query.FuncCall:
			shorten(&node.Funcname, objectParts, node.Location)
		case *pg_query.TypeName:
			if !node.PctType {
				shorten(&node.Names, objectParts, node.Location)
			}
		case *pg_query.CollateClause:
			shorten(&node.Collname, objectParts, node.Location)
		case *pg_query.A_Expr:
			shorten(&node.Name, objectParts, node.Location)
		case *pg_query.SubLink:
			shorten(&node.OperName, objectParts, node.Location)
		case *pg_query.SortBy:
			shorten(&node.UseOp, objectParts, node.Location)
		case *pg_query.DropStmt:
			if slices.Contains([]pg_query.ObjectType{
				pg_query.ObjectType_OBJECT_TABLE, pg_query.ObjectType_OBJECT_VIEW,
			}, node.RemoveType) {
				for _, object := range node.Objects {
					shorten(&object.GetList().Items, objectParts, -1)
				}
			}
		}
	}
	return names
}

// messagesOf lists all parts of a tree.
func messagesOf(tree *pg_query.Node) (messages []protoreflect.ProtoMessage) {
	// The callback returns no error.
	_ = protorange.Options{Stable: true}.Range(tree.ProtoReflect(), func(path protopath.Values) error {
		if message, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			messages = append(messages, message.Interface())
		}
		return nil
	}, nil)
	return messages
}

var namePart = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([^\s".]+))\s*(\.|$)`)

// SplitName reads a dotted name in a string, such as the argument of a function, as SQL would read it.
func SplitName(text string) (parts []string, err error) {
	for {
		match := namePart.FindStringSubmatch(text)
		if match == nil {
			return nil, pgerror.New(pgerror.InvalidName, "invalid name syntax")
		}
		quoted := match[1]
		bare := match[2]
		dot := match[3]
		parts = append(parts, strings.ReplaceAll(quoted, `""`, `"`)+FoldCase(bare))
		if dot == "" {
			return parts, nil
		}
		text = text[len(match[0]):]
	}
}

// FoldCase lowers the ASCII letters of a name, as Postgres does with one that has no quotes.
func FoldCase(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, name)
}
