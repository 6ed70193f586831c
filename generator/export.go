package generator

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/export"
	"github.com/qgen-go/qgen/generator/internal/spec"
)

// ExportJSONSchema writes <queue>.schema.json for each queue into dir, or else into the folder
// schemas beside the spec. With check, it writes nothing, and a file that is not current is a finding.
func ExportJSONSchema(specFile, dir string, check bool) (Report, error) {
	s, report, err := load(specFile)
	if s == nil {
		return report, err
	}
	dir = cmp.Or(dir, filepath.Join(filepath.Dir(specFile), "schemas"))
	files := map[string][]byte{}
	for _, q := range s.Queues {
		if files[filepath.Join(dir, q.Name+".schema.json")], err = export.JSONSchema(q); err != nil {
			return report, err
		}
	}
	// A leftover may be another spec's, so it is pointed out and not deleted.
	entries, _ := os.ReadDir(dir) // there may be none yet
	for _, e := range entries {
		if path := filepath.Join(dir, e.Name()); strings.HasSuffix(path, ".schema.json") && files[path] == nil && exported(path) {
			report.Findings = append(report.Findings, Finding{
				File: path, Line: 1, Column: 1, Severity: "warning", Rule: "leftover-output", Message: "the spec has no such queue; delete the file, unless it is another spec's",
			})
		}
	}
	err = report.putExports(files, check)
	return report, err
}

// ExportAsyncAPI writes an AsyncAPI 3 document to the file out or, if that is empty, to the report's Text.
// With check, it writes nothing, and a file that is not current is a finding.
func ExportAsyncAPI(specFile, out string, check bool) (Report, error) {
	return exportFile(specFile, out, check, export.AsyncAPI)
}

// ExportMarkdown is like [ExportAsyncAPI], for a page that reviewers read.
func ExportMarkdown(specFile, out string, check bool) (Report, error) {
	return exportFile(specFile, out, check, export.Markdown)
}

func exportFile(specFile, out string, check bool, render func(*spec.Spec) ([]byte, error)) (Report, error) {
	if check && out == "" {
		return Report{}, usagef("--check needs the file to check, as --out")
	}
	s, report, err := load(specFile)
	if s == nil {
		return report, err
	}
	text, err := render(s)
	if err != nil || out == "" {
		return Report{Text: string(text)}, err
	}
	err = report.putExports(map[string][]byte{out: text}, check)
	return report, err
}

func exported(path string) bool {
	text, _ := os.ReadFile(path) // what cannot be read is not ours
	return bytes.Contains(text, []byte(export.Mark))
}

func (r *Report) putExports(files map[string][]byte, check bool) error {
	for path := range files {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 && !exported(path) {
			return fmt.Errorf("%s was not exported by qgen, so it is not replaced; choose another --out", path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if err := r.put(path, files[path], check); err != nil {
			return err
		}
	}
	return nil
}
