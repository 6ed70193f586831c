package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/qgen-go/qgen/cmd/internal/clitest"
)

// TestScripts runs each scenario in testdata.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exit": clitest.Exit("qgen")},
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0") // Otherwise the race detector delays each exit by a second.
			return nil
		},
	})
}

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"qgen": main}) }

var codeBlock = regexp.MustCompile("(?s)```\\w*\n(.*?)```")

// readmeBlock returns the first code block of the README that contains marker.
func readmeBlock(t *testing.T, marker string) string {
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range codeBlock.FindAllStringSubmatch(string(readme), -1) {
		if strings.Contains(block[1], marker) {
			return block[1]
		}
	}
	t.Fatalf("the README has no block with %q", marker)
	return ""
}

// shell runs a script in dir and returns its output. It ends the test if a command of the script fails.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOWORK=off", "GIT_CONFIG_GLOBAL="+filepath.Join(dir, "..", "gitconfig"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", script, err, out)
	}
	return string(out)
}

// An installer prepares a copy of qgen under home, and returns the README's commands for installing it.
type installer func(t *testing.T, checkout, home string) string

func installFromCheckout(t *testing.T, checkout, home string) string {
	if err := os.Symlink(checkout, filepath.Join(home, "qgen")); err != nil {
		t.Fatal(err)
	}
	return readmeBlock(t, "-replace")
}

func installFromGitURL(t *testing.T, checkout, home string) string {
	// The copy needs golden, as the examples of package runtime import it, and go mod tidy reads those.
	// With fixed dates the same source gets the same version, so Go's caches can serve it.
	shell(t, home, `
		git init -qb main repo
		cd repo
		git --work-tree='`+checkout+`' add go.mod go.sum cmd generator golden internal runtime schemas templates
		export GIT_AUTHOR_DATE=2026-01-01T00:00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00:00Z
		git -c user.name=t -c user.email=t@example.com commit -qm qgen`)
	return "QGEN_URL=file://" + home + "/repo\n" + readmeBlock(t, "insteadOf")
}

// TestNewUser runs the README's own steps and code in an empty module outside the checkout.
func TestNewUser(t *testing.T) {
	for _, program := range []string{"sh", "git"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("the README's steps need", program)
		}
	}

	t.Run("from a checkout", func(t *testing.T) {
		app := followReadme(t, installFromCheckout)
		finishSkeletonTest(t, app)
	})
	t.Run("from a git URL", func(t *testing.T) {
		followReadme(t, installFromGitURL)
	})
}

// followReadme builds and runs the README's application, and returns its folder.
func followReadme(t *testing.T, install installer) string {
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	app := filepath.Join(home, "app")
	if err := os.Mkdir(app, 0o700); err != nil {
		t.Fatal(err)
	}

	script := "go mod init example.com/app\n" +
		install(t, checkout, home) +
		readmeBlock(t, "qgen init") +
		"go vet ./...\n" +
		"go tool qgen generate shop/queues.yaml --check\n" +
		"cat >main.go <<'EOF'\n" + readmeBlock(t, "package main") + "EOF\n" +
		"cat >shop/payments_handler.go <<'EOF'\n" + readmeBlock(t, "package shop") + "EOF\n"
	shell(t, app, script)

	if out := shell(t, app, readmeBlock(t, "go run .\n")); !strings.Contains(out, "charges: 1\n") {
		t.Errorf("the application printed:\n%s", out)
	}
	return app
}

// finishSkeletonTest does the two TODOs in the skeleton's test, which must fail before that and pass after.
func finishSkeletonTest(t *testing.T, app string) {
	if out := shell(t, app, "! go test ./shop"); !strings.Contains(out, "no such table: charges") {
		t.Errorf("the skeleton's test printed:\n%s", out)
	}

	file := filepath.Join(app, "shop", "payments_handler_test.go")
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for todo, code := range map[string]string{
		`// TODO: Create.*`:  `q.DB.MustExec("CREATE TABLE charges (order_id, amount)")`,
		`0 // TODO: Count.*`: `q.Count("SELECT COUNT(*) FROM charges")`,
	} {
		text = regexp.MustCompile(todo).ReplaceAll(text, []byte(code))
	}
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}

	shell(t, app, "go test ./shop")
}
