package generator

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/qgen-go/qgen/generator/internal/gopackage"
	"github.com/qgen-go/qgen/schemas"
	"github.com/qgen-go/qgen/templates"
)

// Init writes a starter spec into dir, with its go:generate line and a copy of the schema for
// editors. It keeps a spec or a go:generate line that is there, and brings the schema up to date.
func Init(dir string) (report Report, err error) {
	pkg, err := gopackage.Read(dir, "")
	if err != nil {
		return report, err
	}
	var starter, goFile bytes.Buffer
	if err := templates.Spec(&starter, pkg.NameOrDefault()); err != nil {
		return report, err
	}
	if err := templates.Directive(&goFile, pkg.NameOrDefault()); err != nil {
		return report, err
	}

	err = report.writeNew(filepath.Join(dir, "queues.yaml"), starter.Bytes())
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return report, err
	}
	if !hasDirective(dir) {
		err := report.writeNew(filepath.Join(dir, "generate.go"), goFile.Bytes())
		if errors.Is(err, fs.ErrExist) {
			err = report.writeNew(filepath.Join(dir, "generate_queues.go"), goFile.Bytes())
		}
		if err != nil {
			return report, err
		}
	}
	err = report.writeOutput(filepath.Join(dir, "queues.schema.json"), []byte(schemas.Spec()), false)
	return report, err
}

var directive = regexp.MustCompile(`(?m)^//go:generate .*qgen\S* generate`)

// hasDirective reports whether a Go file in dir has a go:generate line for qgen.
func hasDirective(dir string) bool {
	entries, _ := os.ReadDir(dir) // Init has reported a folder that cannot be read.
	for _, e := range entries {
		if filepath.Ext(e.Name()) != ".go" {
			continue
		}
		if text, err := os.ReadFile(filepath.Join(dir, e.Name())); err == nil && directive.Match(text) {
			return true
		}
	}
	return false
}
