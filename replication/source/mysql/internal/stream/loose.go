package stream

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"serac/internal/row"
	"serac/replication/source"
	"serac/replication/source/mysql/internal/binlog"
	"serac/replication/source/mysql/internal/catalog"
	"serac/replication/source/mysql/internal/convert"
	"serac/replication/source/mysql/internal/history"
	"serac/replication/source/mysql/internal/wire"
)

var (
	nullCell      = row.Row{}.AppendNull()
	unchangedCell = row.Row{}.AppendUnchanged()
)

// looseLayout is a layout for a table that is in doubt. It takes the types from the table map, since the catalog may
// never have shown them, and casts the values to those of the table's shape.
type looseLayout struct {
	table *Table
	// The layout holds for this version of the table's past, and a table map with these bytes.
	version  *history.Version
	tableMap string
	config   source.Config

	// fields is empty if the rows cannot be read.
	fields []looseField
	// lacking has the cell for each column of the shape that no field fills, and nil for the others.
	lacking []row.Row
	// identity names the rows. It is another than the shape's if rekeyed is set.
	identity source.Identity
	rekeyed  bool

	// before and after have the cell of each column in the last images. It is empty if the image lacked it.
	before, after []row.Row
	adjusted      []looseAdjustment
	value         row.Row
	oldKey, whole row.Row
}

// looseField is a field of the log, whose value goes into a column, its retired twin, both or neither.
type looseField struct {
	read, skip convert.Reader
	isJSON     bool
	targets    []looseTarget
}

type looseTarget struct {
	column int
	cast   convert.Caster
}

type looseAdjustment struct {
	column int
	text   convert.Unrepresentable
}

func newLooseLayout(
	ctx context.Context, p *Plan, t *Table, at source.Position, tableMap *binlog.Event,
) (*looseLayout, error) {
	l := &looseLayout{
		table:    t,
		version:  t.Past.At(at),
		tableMap: string(tableMap.Definition()),
		config:   p.Config,
		before:   make([]row.Row, len(t.Shape.Columns)),
		after:    make([]row.Row, len(t.Shape.Columns)),
	}
	names, fields, err := tableMap.Columns()
	if err != nil {
		return nil, err
	}
	// isOriginal is set for the table that the replica has followed so far.
	isOriginal := l.version.Name == t.doubtfulName(at) && (!t.Past.Dropped || l.version != t.Past.Latest())
	if names == nil {
		names = l.guessNames(len(fields), isOriginal)
	}
	traits := tableMap.Traits(fields, p.Start.Server.MariaDB)
	for i, name := range names {
		id, known := l.identify(name, isOriginal)
		field, err := l.newField(ctx, p, fields[i], traits[i], id, known)
		if err != nil {
			return nil, err
		}
		if field.skip == nil {
			l.fields = nil
			break
		}
		l.fields = append(l.fields, field)
	}
	l.findLacking()
	l.findIdentity()
	return l, nil
}

// guessNames is for a log without the names of columns. It returns nil unless a known definition fits.
func (l *looseLayout) guessNames(count int, isOriginal bool) (names []string) {
	var columns []catalog.Column
	switch past := l.table.Past; {
	case isOriginal && l.version == &past.Versions[0]:
		columns = past.Before.Columns
	case !isOriginal || l.version == past.Latest():
		columns = l.table.Now.Columns
	}
	if len(columns) != count {
		return nil
	}
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// identify returns the id of a logged column, or 0, and the type that it is most likely to have had.
func (l *looseLayout) identify(name string, isOriginal bool) (id int, known convert.Type) {
	before := l.table.Past.Before
	now := l.table.Now
	inVersion := l.version.Index(name)
	if isOriginal && inVersion >= 0 && before.ID == now.ID {
		id = l.version.Columns[inVersion].ID
	}
	for _, f := range []*catalog.Fingerprint{now, before} {
		i := slices.IndexFunc(f.Columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, name) })
		if id == 0 && i >= 0 {
			id = f.ColumnIDs[i]
		}
	}
	isAsBefore := isOriginal && inVersion >= 0 && !l.version.Columns[inVersion].Redefined
	if c := before.Column(id); c != nil && (isAsBefore || now.Column(id) == nil) {
		return id, c.Type
	}
	if c := now.Column(id); c != nil {
		return id, c.Type
	}
	return id, convert.Type{}
}

func (l *looseLayout) newField(
	ctx context.Context, p *Plan, logged convert.Field, traits convert.Traits, id int, known convert.Type,
) (field looseField, err error) {
	charsets := p.Start.Server.Charsets
	charsetName := ""
	if traits.Collation != 0 {
		if charsetName, err = charsets.NameOf(ctx, traits.Collation); err != nil {
			return field, err
		}
	}
	of := logged.Type(traits, charsetName, known)
	charset, err := charsets.Get(ctx, of.Charset)
	if err != nil {
		return field, err
	}
	field.skip = logged.Skipper()
	field.read = of.Logged(logged, of.Stored().Kind, charset)
	field.isJSON = logged.Code == mysql.MYSQL_TYPE_JSON
	// Only full metadata has the labels.
	if field.read == nil || logged.Labels == nil && (of.Name == "enum" || of.Name == "set") {
		return field, nil
	}
	shape := &l.table.Shape
	isCurrent := false
	for column, columnID := range shape.ColumnIDs {
		defined := l.table.Now.Column(id)
		if column >= len(shape.Columns)-shape.Retired {
			defined = l.table.Past.Before.Column(id)
		}
		// A retired twin only keeps the values that are not of the column's present type.
		if columnID == id && defined != nil && !isCurrent {
			field.targets = append(field.targets, looseTarget{column: column, cast: of.CastTo(defined.Type)})
			isCurrent = of.Stored() == defined.Type.Stored()
		}
	}
	return field, nil
}

func (l *looseLayout) findLacking() {
	for _, id := range l.table.Shape.ColumnIDs {
		cell := row.Row(l.table.Defaults[id])
		if cell == nil {
			cell = nullCell
		}
		l.lacking = append(l.lacking, cell)
	}
	for _, field := range l.fields {
		for _, target := range field.targets {
			l.lacking[target.column] = nil
		}
	}
}

// findIdentity keeps the reviewed key if the log has its columns. Otherwise it takes the former key, or the whole row.
func (l *looseLayout) findIdentity() {
	shape := l.table.Shape.WithoutRetired()
	isLacking := func(column int) bool { return column < 0 || l.lacking[column] != nil }
	l.identity = shape.Identity
	if shape.Whole || !slices.ContainsFunc(shape.Key, isLacking) {
		return
	}
	l.rekeyed = true
	l.identity = source.Identity{Ambiguous: true}
	for _, id := range l.table.Past.Before.KeyIDs() {
		l.identity.Key = append(l.identity.Key, slices.Index(shape.ColumnIDs, id))
	}
	slices.Sort(l.identity.Key)
	if l.identity.Key == nil || slices.ContainsFunc(l.identity.Key, isLacking) {
		l.identity = source.Identity{Whole: true}
		for column := range shape.Columns {
			l.identity.Key = append(l.identity.Key, column)
		}
	}
}

// readChange fills in a change from its one or two row images. Its rows are valid until the next call.
func (l *looseLayout) readChange(images binlog.Images, data []byte, change *source.Change) (rest []byte, ok bool) {
	if change.Operation == source.Insert {
		data, ok = l.readImage(data, images.Present, false, l.after)
		change.New = l.join(l.after, nullCell)
		return data, ok
	}
	if data, ok = l.readImage(data, images.Present, false, l.before); !ok {
		return nil, false
	}
	l.oldKey = l.oldKey[:0]
	for _, column := range l.identity.Key {
		l.oldKey = append(l.oldKey, orElse(l.before[column], nullCell)...)
	}
	change.OldKey = l.oldKey
	if change.Operation == source.Delete {
		if l.config.ChangeLog {
			change.New = l.join(l.before, nullCell)
		}
		return data, true
	}

	data, ok = l.readImage(data, images.PresentAfter, images.Patched, l.after)
	keepsKey := !l.identity.Whole
	for column := range l.after {
		isKey := slices.Contains(l.identity.Key, column)
		switch {
		case len(l.after[column]) > 0:
		case len(l.before[column]) > 0:
			l.after[column] = append(l.after[column], l.before[column]...)
		case isKey || column >= len(l.after)-l.table.Shape.Retired:
			l.after[column] = l.after[column].AppendNull()
		}
		keepsKey = keepsKey && (!isKey || bytes.Equal(orElse(l.before[column], nullCell), l.after[column]))
	}
	change.New = l.join(l.after, unchangedCell)
	if keepsKey {
		change.OldKey = nil
	}
	return data, ok
}

func orElse(cell, other row.Row) row.Row {
	if len(cell) == 0 {
		return other
	}
	return cell
}

func (l *looseLayout) join(cells []row.Row, absent row.Row) row.Row {
	l.whole = l.whole[:0]
	for _, cell := range cells {
		l.whole = append(l.whole, orElse(cell, absent)...)
	}
	return l.whole
}

func hasBit(bitmap []byte, i int) bool { return i/8 < len(bitmap) && bitmap[i/8]&(1<<(i%8)) != 0 }

// readImage reads the fields that are present into cells. It reports false if the image is cut short.
func (l *looseLayout) readImage(data, present []byte, patched bool, cells []row.Row) (rest []byte, ok bool) {
	var values, documents int
	for i, field := range l.fields {
		if hasBit(present, i) {
			values++
		}
		if field.isJSON {
			documents++
		}
	}
	in := wire.NewCursor(data)
	// patches has a bit for each JSON column, which is set if it has a list of changes in place of its value.
	var patches []byte
	if patched && in.PackedUint() != 0 {
		patches = in.Bytes(uint64(documents+7) / 8)
	}
	nulls := in.Bytes(uint64(values+7) / 8)
	if in.Failed() || values == 0 {
		return nil, false
	}
	rest = in.Rest()
	l.adjusted = l.adjusted[:0]
	for column := range cells {
		cells[column] = append(cells[column][:0], l.lacking[column]...)
	}
	var value, document int
	for i, field := range l.fields {
		isPatch := field.isJSON && hasBit(patches, document)
		if field.isJSON {
			document++
		}
		if !hasBit(present, i) {
			continue
		}
		var encoded []byte
		if !hasBit(nulls, value) {
			_, next, err := field.skip(nil, rest)
			if err != nil {
				return nil, false
			}
			encoded = rest[:len(rest)-len(next)]
			rest = next
		}
		value++
		if isPatch {
			encoded = nil
		}
		l.store(field, encoded, cells)
	}
	return rest, true
}

// store puts a value into its columns. They get NULL if it is nil, or cannot be read or stored.
func (l *looseLayout) store(field looseField, encoded []byte, cells []row.Row) {
	cell := row.Cell(nullCell)
	if encoded != nil && len(field.targets) > 0 {
		value, _, err := field.read(l.value[:0], encoded)
		text, isAdjusted := errors.AsType[convert.Unrepresentable](err)
		if isAdjusted && l.config.Adjust {
			l.adjusted = append(l.adjusted, looseAdjustment{column: field.targets[0].column, text: text})
			err = nil
		}
		if err == nil {
			l.value = value
			cell = row.Cell(value)
		}
	}
	for _, target := range field.targets {
		if cell.IsNull() {
			cells[target.column] = cells[target.column][:0].AppendNull()
		} else {
			cells[target.column] = target.cast(cells[target.column][:0], cell)
		}
	}
}

// emitAdjustments emits a source.Adjusted change for each value of a new row that is not the source's own.
func (l *looseLayout) emitAdjustments(change source.Change, emit func(source.Change) error) error {
	if len(l.adjusted) == 0 || change.Operation == source.Delete {
		return nil
	}
	columns := l.table.Shape.Columns
	key := nullCell
	if !l.identity.Whole {
		object, err := change.New.JSON(columns, l.identity.Key)
		if err != nil {
			return err
		}
		key = row.Row{}.Append(object)
	}
	for _, a := range l.adjusted {
		record := slices.Clip(key).Append([]byte(columns[a.column].Name)).Append([]byte(a.text))
		if err := emit(source.Change{Operation: source.Adjusted, Table: change.Table, New: record}); err != nil {
			return err
		}
	}
	return nil
}
