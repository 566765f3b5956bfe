// Command style reports Go code that does several things on one line, which golangci-lint has no rule for.
//
//	go run ./scripts/style PATH...
//
// A path is a file, a folder, or "folder/..." for a folder and all below it. The exit status is 1 if there is a
// finding, and 2 if a file cannot be read or parsed.
package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: style FILE|FOLDER|FOLDER/... ...")
		os.Exit(2)
	}
	count, err := report(os.Stdout, os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	if count > 0 {
		os.Exit(1)
	}
}

// report prints the findings in the files that the paths name, and returns their number.
func report(out io.Writer, paths []string) (int, error) {
	files, err := goFiles(paths)
	if err != nil {
		return 0, err
	}
	var lines []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			return 0, err
		}
		findings, err := check(file, source)
		if err != nil {
			return 0, err
		}
		for _, f := range findings {
			lines = append(lines, fmt.Sprintf("%s:%d: %s\n", file, f.line, f.message))
		}
	}
	_, err = io.WriteString(out, strings.Join(lines, ""))
	return len(lines), err
}

// goFiles lists the Go files that the paths name. Like the go command, it leaves out testdata and hidden folders.
func goFiles(paths []string) ([]string, error) {
	var files []string
	for _, path := range paths {
		root, recursive := strings.CutSuffix(path, "/...")
		err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			ignored := entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")
			if entry.IsDir() && name != root && (ignored || !recursive) {
				return filepath.SkipDir
			}
			if !entry.IsDir() && filepath.Ext(name) == ".go" {
				files = append(files, name)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
