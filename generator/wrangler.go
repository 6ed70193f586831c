package generator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/gocode"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/textfile"
	"github.com/qgen-go/qgen/generator/internal/wrangler"
	"github.com/qgen-go/qgen/internal/escape"
	"github.com/qgen-go/qgen/templates"
)

// CheckWrangler is [Check], and also reports where an environment of a wrangler file, or its top
// level, drifts from the spec.
func CheckWrangler(specFile, wranglerFile, env string) (Report, error) {
	s, report, err := loadWithWarnings(specFile)
	if s == nil {
		return report, err
	}
	ofSpec := finding.List{File: specFile}
	wrangler.CheckSpec(s, &ofSpec)
	drift, err := drift(s, wranglerFile, env)
	report.Findings = append(append(report.Findings, ofSpec.Sorted()...), drift...)
	return report, err
}

func drift(s *spec.Spec, file, env string) ([]Finding, error) {
	data, err := textfile.Read(file, wrangler.MaxSize)
	if err != nil {
		return nil, err
	}
	findings := finding.List{File: file}
	if f := wrangler.Read(data, env, &findings); f != nil {
		wrangler.Drift(s, f, &findings)
	}
	return findings.Sorted(), nil
}

// ExportWrangler writes what a Go Worker needs into dir, or else beside the spec: the loader, the D1
// migrations and a wrangler file. A wrangler file that exists is a person's, so it is only checked.
// With check, nothing is written, and a file that is not current is a finding.
//
// The report's Text holds the commands that create the queues.
func ExportWrangler(specFile, dir string, check bool) (Report, error) {
	s, report, err := load(specFile)
	if s == nil {
		return report, err
	}
	ofSpec := finding.List{File: specFile}
	wrangler.CheckSpec(s, &ofSpec)
	if report.Findings = ofSpec.Sorted(); report.Failed() {
		return report, nil
	}
	dir = cmp.Or(dir, filepath.Dir(specFile))
	files := [][2]string{{filepath.Join(dir, "worker.mjs"), templates.Loader()}}
	for _, m := range wrangler.Migrations() {
		text := "-- " + gocode.Header[len("// "):] + "\n\n" + m.SQL
		files = append(files, [2]string{filepath.Join(dir, "migrations", m.Name), text})
	}
	for _, file := range files {
		if old, err := os.ReadFile(file[0]); err == nil && !bytes.Contains(old, []byte(gocode.Header[len("// "):])) {
			return report, fmt.Errorf("%s was not written by qgen, so it is not replaced; rename it, or pass --out", file[0])
		}
	}
	queues, err := json.MarshalIndent(wrangler.FromSpec(s), "  ", "  ")
	if err != nil {
		return report, err
	}
	if config := findWranglerFile(dir); config != "" {
		findings, err := drift(s, config, "")
		if report.Findings = append(report.Findings, findings...); err != nil || report.Failed() {
			report.Text = fmt.Sprintf("The spec needs these settings in %s:\n  \"queues\": %s\n", escape.Unprintable(config), queues)
			return report, err
		}
	} else {
		abs, _ := filepath.Abs(dir) // without a working directory, the fallback will do
		var text bytes.Buffer
		if err := templates.Wrangler(&text, spec.QueueName(filepath.Base(abs), "worker"), string(queues)); err != nil {
			return report, err
		}
		files = append(files, [2]string{filepath.Join(dir, "wrangler.jsonc"), text.String()})
	}

	for _, file := range files {
		if err := report.put(file[0], []byte(file[1]), check); err != nil {
			return report, err
		}
	}
	if !check {
		report.Text = wrangler.Instructions(s)
	}
	return report, nil
}

func findWranglerFile(dir string) string {
	for _, name := range []string{"wrangler.json", "wrangler.jsonc", "wrangler.toml"} { // in wrangler's own order
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// ImportWrangler starts a spec from an environment of a wrangler file, or from its top level.
func ImportWrangler(file string, o ImportOptions) (Report, error) {
	data, err := textfile.Read(file, wrangler.MaxSize)
	if err != nil {
		return Report{}, err
	}
	findings := finding.List{File: file}
	var text []byte
	if f := wrangler.Read(data, o.Env, &findings); f != nil {
		text = wrangler.Import(f, &findings)
	}
	return o.deliver(text, findings.Sorted())
}
