package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// mappedFiles gives disk blocks to the files that Badger keeps writing to, so that no other program can take them.
type mappedFiles struct {
	// valueLog and memTable are the numbers of the newest such files that have their blocks, or 0.
	valueLog, memTable int
}

const (
	valueLogName, memTableName, discardName = "%06d.vlog", "%05d.mem", "DISCARD"
	// Badger ends a file of the value log after the write that takes it past its size. What is then left over is
	// freed just before the next file needs its first block.
	valueLogSlackBytes = 2 * chunkBytes
)

// allocate gives blocks to Badger's newest files, and reports whether any of them was new.
func (f *mappedFiles) allocate(dir string) (bool, error) {
	if f.valueLog > 0 && isNewest(dir, valueLogName, f.valueLog) && isNewest(dir, memTableName, f.memTable) {
		return false, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return false, err
	}
	newest := mappedFiles{newestNumber(entries, ".vlog"), newestNumber(entries, ".mem")}
	for _, name := range []string{
		fmt.Sprintf(valueLogName, newest.valueLog), fmt.Sprintf(memTableName, newest.memTable), discardName,
	} {
		if err := allocateFile(filepath.Join(dir, name), valueLogFileBytes+valueLogSlackBytes); err != nil {
			return false, err
		}
	}
	*f = newest
	return true, nil
}

// isNewest relies on Badger numbering its files one by one. It may have made and deleted several since.
func isNewest(dir, pattern string, number int) bool {
	exists := func(number int) bool {
		_, err := os.Stat(filepath.Join(dir, fmt.Sprintf(pattern, number)))
		return err == nil
	}
	return !exists(number+1) && exists(number)
}

func newestNumber(entries []fs.DirEntry, suffix string) (newest int) {
	for _, entry := range entries {
		if number, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), suffix)); err == nil {
			newest = max(newest, number)
		}
	}
	return newest
}

// allocateFile reserves disk blocks for the file's length, up to a limit. It does nothing where the file system cannot.
func allocateFile(path string, limitBytes int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", path, ErrRemoved)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	err = fallocate(file, min(info.Size(), limitBytes))
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("allocate %s: %w", path, err)
	}
	return nil
}
