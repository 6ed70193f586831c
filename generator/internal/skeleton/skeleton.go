// Package skeleton writes a first version of each handler method that a Go package lacks, with its
// test. The files then belong to the user, and qgen never changes them.
package skeleton

import (
	"bytes"
	"fmt"
	"go/format"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/gopackage"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/templates"
)

// A File is a skeleton. No file exists at its path yet.
type File struct {
	Path string
	Text []byte
}

// A Target says where skeletons go.
type Target struct {
	Package *gopackage.Package
	// ImportPath and ImportName are those of the generated package. They are empty if the skeletons
	// go into the generated package itself.
	ImportPath, ImportName string
}

// Files returns a skeleton for each of queues whose handler lacks a method, each with its test. It
// adds the types and adapters that it declares to the target's package.
func Files(s *spec.Spec, queues []*spec.Queue, target Target) ([]File, error) {
	p := newPlanner(s, target)
	var files []File
	for _, q := range queues {
		data := p.plan(q)
		if len(data.Messages) == 0 && len(data.Adapters) == 0 {
			continue
		}

		stem := freeFileStem(target.Package.Dir, q)
		handler, err := render(stem+".go", templates.Handler, data)
		if err != nil {
			return nil, err
		}
		files = append(files, handler)

		if len(data.Tests) > 0 {
			test, err := render(stem+"_test.go", templates.HandlerTest, data)
			if err != nil {
				return nil, err
			}
			files = append(files, test)
		}
	}
	return files, nil
}

type templateFunc func(io.Writer, templates.HandlerData) error

func render(path string, execute templateFunc, data templates.HandlerData) (File, error) {
	var text bytes.Buffer
	if err := execute(&text, data); err != nil {
		return File{}, err
	}
	source, err := format.Source(text.Bytes())
	if err != nil {
		return File{}, fmt.Errorf("format %s, which is a bug in qgen: %w", path, err)
	}
	return File{Path: path, Text: source}, nil
}

// freeFileStem returns a path in dir that names no file, neither with .go nor with _test.go.
func freeFileStem(dir string, q *spec.Queue) string {
	first := filepath.Join(dir, strings.ReplaceAll(q.Name, "-", "_")+"_handler")
	stem := first
	for n := 2; exists(stem+".go") || exists(stem+"_test.go"); n++ {
		stem = first + strconv.Itoa(n)
	}
	return stem
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
