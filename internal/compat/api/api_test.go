package api_test

import (
	"archive/zip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/qgen-go/qgen/internal/compat/api"
)

const root = "../../.."

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// releaseSource unpacks the release's source, and returns its folder. It adds today's go.mod, so that no dependency
// is compiled twice.
func releaseSource(t *testing.T) string {
	archive, err := zip.OpenReader("../release1/testdata/source.zip")
	ok(t, err)
	defer func() { _ = archive.Close() }()
	dir := t.TempDir()
	ok(t, os.CopyFS(dir, archive))
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(root, name))
		ok(t, err)
		ok(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

func TestTodayKeepsTheReleasesAPI(t *testing.T) {
	release := releaseSource(t)
	for name, target := range map[string]struct {
		pattern string
		env     []string
	}{
		"native": {pattern: "./..."},
		"worker": {pattern: "./runtime/worker", env: []string{"GOOS=js", "GOARCH=wasm"}},
	} {
		t.Run(name, func(t *testing.T) {
			breaks, err := api.Breaks(release, root, target.env, target.pattern)
			ok(t, err)
			for _, change := range breaks {
				t.Error(change)
			}
		})
	}
}

// sample is a small module, in which TestBreaks makes one change at a time.
var sample = map[string]string{
	"go.mod": "module example.com/m\ngo 1.26\n",
	"m.go": `package m
		import "example.com/m/internal/store"
		type DB struct{ *inner }
		type inner = store.Store
		type Finding = store.Finding
		type Broker interface{ Send() }
		func Open(path string) {}`,
	"internal/store/store.go": `package store
		type Store struct{}
		func (*Store) Pool() {}
		type Finding struct{ Rule string; At []Place }
		type Place struct{ Line int }
		func Helper() {}`,
}

// writeSample writes the sample module, with one text replaced by another.
func writeSample(t *testing.T, from, to string) string {
	files := fstest.MapFS{}
	for name, text := range sample {
		files[name] = &fstest.MapFile{Data: []byte(strings.Replace(text, from, to, 1))}
	}
	dir := t.TempDir()
	ok(t, os.CopyFS(dir, files))
	return dir
}

func TestBreaks(t *testing.T) {
	before := writeSample(t, "", "")
	for _, c := range []struct{ name, from, to, want string }{
		{"a new field", "Rule string", "Rule, ID string", ""},
		{"an internal function that nobody can call", "Helper()", "Other()", ""},
		{"a parameter", "path string", "path []byte", "Open: changed"},
		{"a new method in an interface", "Send()", "Send(); Close()", "Broker.Close: added"},
		{"a promoted method", "Pool()", "Conns()", "Pool"},
		{"a field behind an alias", "Rule string", "Name string", "Finding.Rule: removed"},
		{"a field of that field", "Line int", "Line string", "Place.Line: changed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			breaks, err := api.Breaks(before, writeSample(t, c.from, c.to), nil, "./...")
			ok(t, err)

			got := strings.Join(breaks, "\n")
			if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
