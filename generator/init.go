package generator

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/qgen-go/qgen/generator/internal/gopackage"
	"github.com/qgen-go/qgen/generator/internal/textfile"
	"github.com/qgen-go/qgen/schemas"
	"github.com/qgen-go/qgen/templates"
)

// Init writes a starter spec into dir, with its go:generate line and a copy of the schema for
// editors. It keeps a spec or a line that is there, and brings the copy up to date.
func Init(dir string) (report Report, err error) {
	pkg, err := gopackage.Read(dir, "")
	if err != nil {
		return report, err
	}
	create := func(name string, template func(io.Writer, string) error) error {
		var text bytes.Buffer
		if err := template(&text, pkg.NameOrDefault()); err != nil {
			return err
		}
		path := filepath.Join(dir, name)
		if err := textfile.Create(path, text.Bytes()); err != nil {
			return err
		}
		report.Written = append(report.Written, path)
		return nil
	}

	if err := create("queues.yaml", templates.Spec); err != nil && !errors.Is(err, fs.ErrExist) {
		return report, err
	}
	if !hasDirective(dir) {
		if err = create("generate.go", templates.Directive); errors.Is(err, fs.ErrExist) {
			err = create("generate_queues.go", templates.Directive)
		}
		if err != nil {
			return report, err
		}
	}
	err = report.put(filepath.Join(dir, "queues.schema.json"), []byte(schemas.Spec()), false)
	return report, err
}

var directive = regexp.MustCompile(`(?m)^//go:generate .*qgen\S* generate`)

func hasDirective(dir string) bool {
	entries, _ := os.ReadDir(dir) // Init has just read it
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
