// Package excerpt lets a test check that the code in a guide is the code of its example.
package excerpt

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// Check fails the test unless each Go block of a Markdown page is part of a Go file in the current
// directory. Indentation and line breaks do not matter.
func Check(t *testing.T, page string) {
	t.Helper()
	paths, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	var source strings.Builder
	for _, path := range paths {
		source.WriteString(collapseSpace(read(t, path)))
	}

	blocks := goBlock.FindAllStringSubmatch(read(t, page), -1)
	if len(blocks) == 0 {
		t.Errorf("%s has no Go block", page)
	}
	for _, block := range blocks {
		code := block[1]
		if !strings.Contains(source.String(), collapseSpace(code)) {
			t.Errorf("%s shows code that is not in the example; copy it from there again:\n%s", page, code)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// collapseSpace replaces each run of white space with one space.
func collapseSpace(text string) string {
	return strings.Join(strings.Fields(text), " ")
}
