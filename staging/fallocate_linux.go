package staging

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func fallocate(file *os.File, bytes int64) error {
	for {
		err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, bytes)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
