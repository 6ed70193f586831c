package queuetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/qgen-go/qgen/internal/nearest"
	"github.com/qgen-go/qgen/runtime/wire"
)

// checkExists ends the test if there is no queue with the given name. A test that expects no message would
// otherwise pass with a misspelt name.
func (q *Queues) checkExists(queue string) {
	q.t.Helper()
	known := slices.AppendSeq(q.broker.queueNames(), maps.Keys(q.consumers))
	if slices.Contains(known, queue) {
		return
	}

	declared, err := declaredQueues()
	if err != nil {
		q.t.Logf("queuetest: cannot tell whether the queue %q exists: %v", queue, err)
		return
	}
	if slices.Contains(declared, queue) {
		return
	}

	known = slices.Compact(slices.Sorted(slices.Values(append(known, declared...))))
	if near := nearest.Name(queue, known); near != "" {
		q.t.Fatalf("queuetest: there is no queue %q; did you mean %q?", queue, near)
	}
	q.t.Fatalf("queuetest: there is no queue %q; the test's code has these: %s", queue, strings.Join(known, ", "))
}

// checkConsumed ends the test if the queue has no consumer.
func (q *Queues) checkConsumed(queue string) {
	q.t.Helper()
	if _, ok := q.consumers[queue]; !ok {
		q.checkExists(queue)
		q.t.Fatalf("queuetest: the queue %q has no consumer; call Consume first", queue)
	}
}

// testDir is the folder of the package under test, in which go test starts the program. The test
// may change its working directory later. If testDir is empty, go list runs in the working directory.
var testDir, _ = os.Getwd()

// declaredQueues returns the result of findDeclaredQueues, which it calls only once.
var declaredQueues = sync.OnceValues(findDeclaredQueues)

// findDeclaredQueues returns the names of the queues in the source of the packages that the test is built
// from. Generated code keeps its queues in unexported variables, so a running program cannot list them.
func findDeclaredQueues() ([]string, error) {
	packages, err := listPackages()
	if err != nil {
		return nil, err
	}

	var names []string
	usesQueuetest := false
	for _, p := range packages {
		usesQueuetest = usesQueuetest || p.ImportPath == reflect.TypeFor[Queues]().PkgPath()
		if !slices.Contains(p.Imports, reflect.TypeFor[wire.Queue]().PkgPath()) {
			continue
		}
		for _, name := range p.GoFiles {
			path := filepath.Join(p.Dir, name)
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			names = append(names, queuesIn(file)...)
		}
	}

	if !usesQueuetest {
		return nil, errors.New("the test does not run in the folder of its source")
	}
	return names, nil
}

// A listedPackage is a package as go list prints it.
type listedPackage struct {
	ImportPath, Dir  string
	GoFiles, Imports []string
}

// listPackages returns the packages that the test is built from, with the same build tags.
func listPackages() (packages []listedPackage, _ error) {
	args := []string{"list", "-deps", "-test", "-json=ImportPath,Dir,GoFiles,Imports"}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-tags" {
				args = append(args, "-tags", setting.Value)
			}
		}
	}

	cmd := exec.Command("go", args...)
	cmd.Dir = testDir
	cmd.Env = append(cmd.Environ(), "GOPROXY=off") // The test has been built, so nothing needs a download.
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}

	decoder := json.NewDecoder(bytes.NewReader(out))
	for decoder.More() {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		packages = append(packages, p)
	}
	return packages, nil
}

// queuesIn returns the name in each literal of the form wire.Queue{Name: "…"}.
func queuesIn(file *ast.File) (names []string) {
	for node := range ast.Preorder(file) {
		literal, ok := node.(*ast.CompositeLit)
		if !ok {
			continue
		}
		if typeName, ok := literal.Type.(*ast.SelectorExpr); !ok || typeName.Sel.Name != "Queue" {
			continue
		}
		for _, element := range literal.Elts {
			if name, ok := nameIn(element); ok {
				names = append(names, name)
			}
		}
	}
	return names
}

// nameIn returns the string in an element of the form Name: "…".
func nameIn(element ast.Expr) (string, bool) {
	pair, isPair := element.(*ast.KeyValueExpr)
	if !isPair {
		return "", false
	}
	key, isIdent := pair.Key.(*ast.Ident)
	value, isLiteral := pair.Value.(*ast.BasicLit)
	if !isIdent || !isLiteral || key.Name != "Name" {
		return "", false
	}
	name, err := strconv.Unquote(value.Value)
	return name, err == nil
}
