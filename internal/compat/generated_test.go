package compat_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestStoredCodeIsTheReleases fails if generated code under release1 was edited or generated again.
func TestStoredCodeIsTheReleases(t *testing.T) {
	for _, name := range []string{"shop", "service", "vectors"} {
		stored := filepath.Join("release1", name)
		out := t.TempDir()
		spec := filepath.Join(stored, "queues.yaml")
		release.run(t, nil, "qgen", "generate", spec, "--out", out, "--handlers", "none")

		want := readFile(t, filepath.Join(out, "queues.gen.go"))
		got := readFile(t, filepath.Join(stored, "queues.gen.go"))
		if !bytes.Equal(got, want) {
			t.Errorf("%s is not what the release generates; restore it:\n%s",
				stored, difference([]string{string(want)}, []string{string(got)}))
		}
	}
}

func TestGoGenerateLeavesStoredCodeAlone(t *testing.T) {
	ok(t, fs.WalkDir(os.DirFS("."), "release1", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && bytes.Contains(readFile(t, path), []byte("\n//go:generate")) {
			t.Errorf("%s has a go:generate line; remove it", path)
		}
		return err
	}))
}
