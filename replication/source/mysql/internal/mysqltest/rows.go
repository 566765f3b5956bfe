package mysqltest

import (
	"encoding/binary"
	"strconv"
	"strings"

	"serac/internal/row"
)

// PrintRow prints a row of INTs as "1,NULL,3".
func PrintRow(r row.Row) string {
	var values []string
	for _, cell := range r.Cells(nil) {
		if cell.IsNull() {
			values = append(values, "NULL")
		} else {
			values = append(values, strconv.Itoa(int(int32(binary.BigEndian.Uint32(cell[len(cell)-4:])))))
		}
	}
	return strings.Join(values, ",")
}
