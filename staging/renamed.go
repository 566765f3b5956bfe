package staging

// Place is the old name of RowAddress.
type Place = RowAddress
