package scalar

// NoteDomain records the domain of a table's column. Queries compute on the type beneath it.
func (b *Builder) NoteDomain(column Expr, name string) {
	if b.domains == nil {
		b.domains = map[string]string{}
	}
	b.domains[column.SQL+column.Type.String()] = name
}

// DeclaredType names the type of a value, or its domain if it is a column that has one.
func (b *Builder) DeclaredType(e Expr) string {
	if domain, found := b.domains[b.underlying(Range{Column: e.SQL}).Column+e.Type.String()]; found {
		return domain
	}
	return e.Type.String()
}
