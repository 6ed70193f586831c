package golden_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qgen-go/qgen/generator"
)

var validCases = []string{"shop", "names", "every-type", "risky"}

// roundTrip wants an export to AsyncAPI and an import to give the same code.
func roundTrip(t *testing.T, spec string) {
	t.Helper()
	dir := t.TempDir()
	document, again := filepath.Join(dir, "api.yaml"), filepath.Join(dir, "queues.yaml")
	must(generator.ExportAsyncAPI(spec, document, false))(t)
	if report := must(generator.ImportAsyncAPI(document, generator.ImportOptions{Out: again}))(t); len(report.Findings) > 0 {
		t.Fatalf("%s\n%v", must(os.ReadFile(spec))(t), report.Findings)
	}
	code := func(spec string) map[string]string {
		out := t.TempDir()
		must(generator.Generate(spec, generator.Options{Out: out, Package: "p", NoHandlers: true}))(t)
		return outputs(t, out)
	}
	compare(t, code(again), code(spec))
}

func TestAsyncAPIRoundTrip(t *testing.T) {
	for _, name := range validCases {
		roundTrip(t, filepath.Join(name, "queues.yaml"))
	}
}

func TestAsyncAPIsOwnParserAcceptsTheExport(t *testing.T) {
	_, noNode := exec.LookPath("node")
	if _, err := os.Stat("testdata/node_modules"); err != nil || noNode != nil {
		t.Skip("this needs Node, and `npm ci` in golden/testdata")
	}
	args := []string{"testdata/parse.test.mjs"}
	for _, name := range validCases {
		args = append(args, filepath.Join(t.TempDir(), name+".yaml"))
		must(generator.ExportAsyncAPI(filepath.Join(name, "queues.yaml"), args[len(args)-1], false))(t)
	}
	if out, err := exec.CommandContext(t.Context(), "node", args...).CombinedOutput(); err != nil || !strings.HasPrefix(string(out), "5\n1\n1\n4\n") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestImportsCompile(t *testing.T) {
	module, corpora, n := newModule(t), []string{"testdata"}, 0
	if public := os.Getenv("QGEN_TEST_CORPUS"); public != "" {
		corpora = append(corpora, public)
	}
	for _, corpus := range corpora {
		for kind, importFile := range map[string]func(string, generator.ImportOptions) (generator.Report, error){
			"asyncapi": generator.ImportAsyncAPI, "wrangler": generator.ImportWrangler,
			"payloads": func(file string, o generator.ImportOptions) (generator.Report, error) {
				return generator.ImportJSON([]string{file}, o)
			},
		} {
			files := must(filepath.Glob(filepath.Join(corpus, kind, "*.*")))(t)
			if len(files) == 0 {
				t.Errorf("%s has no %s", corpus, kind)
			}
			for _, file := range files {
				n++
				spec := filepath.Join(module, fmt.Sprint("spec", n), "queues.yaml")
				if report := must(importFile(file, generator.ImportOptions{Out: spec}))(t); report.Failed() || must(generator.Generate(spec, generator.Options{}))(t).Failed() {
					t.Errorf("%s: %v", file, report.Findings)
				} else if kind == "payloads" {
					if valid, report, err := generator.Validate(spec, "", []string{file}); len(valid) != 1 {
						t.Errorf("%s: %v %v", file, report, err)
					}
				}
			}
		}
	}
	vet(t, module)
}
