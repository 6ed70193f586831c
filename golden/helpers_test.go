package golden_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// ok ends the test if err is not nil.
func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is ok for a call that also returns a value, as in must(os.ReadFile(name))(t).
func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		ok(t, err)
		return v
	}
}

// newModule returns the folder of an empty module that can import qgen.
func newModule(t *testing.T) string {
	root := must(filepath.Abs(".."))(t)
	goMod := string(must(os.ReadFile("../go.mod"))(t))
	goMod = strings.Replace(goMod, "module github.com/qgen-go/qgen", "module example.com/random", 1)
	goMod += fmt.Sprintf("require github.com/qgen-go/qgen v0.0.0\nreplace github.com/qgen-go/qgen => %q\n", root)
	goSum := must(os.ReadFile("../go.sum"))(t)

	module := t.TempDir()
	ok(t, os.WriteFile(filepath.Join(module, "go.mod"), []byte(goMod), 0o600))
	ok(t, os.WriteFile(filepath.Join(module, "go.sum"), goSum, 0o600))
	return module
}

// vet runs go vet on each package of a module, which also compiles them and their tests.
func vet(t *testing.T, module string) {
	cmd := exec.CommandContext(t.Context(), "go", "vet", "./...")
	cmd.Dir = module
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
