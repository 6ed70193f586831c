package generator

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qgen-go/qgen/generator/internal/finding"
	"github.com/qgen-go/qgen/generator/internal/gocode"
	"github.com/qgen-go/qgen/generator/internal/gopackage"
	"github.com/qgen-go/qgen/generator/internal/skeleton"
	"github.com/qgen-go/qgen/generator/internal/spec"
	"github.com/qgen-go/qgen/generator/internal/textfile"
)

// Options say where [Generate] writes. The zero value writes everything beside the spec.
type Options struct {
	Out        string   // the folder of the generated file
	Package    string   // its package, in place of the spec's
	Handlers   string   // the folder of the skeletons, if not Out
	NoHandlers bool     // write no skeletons
	Queues     []string // write skeletons for these queues only
	Check      bool     // write nothing, and report a generated file that is not current
}

// Generate writes the Go code of a spec to <spec's name>.gen.go, and skeletons for the handlers
// that are missing.
func Generate(specFile string, o Options) (Report, error) {
	if o.Package != "" && !spec.ValidPackage(o.Package) {
		return Report{}, usagef("%q cannot be the name of a Go package", o.Package)
	}
	s, report, err := load(specFile)
	if s == nil {
		return report, err
	}
	o.Out = cmp.Or(o.Out, filepath.Dir(specFile))
	g := generation{Options: o, spec: s, specFile: specFile, path: filepath.Join(o.Out, outputName(specFile))}
	queues, err := g.skeletonQueues()
	if err != nil {
		return report, err
	}
	if report.Findings, err = g.readPackage(); report.Failed() || err != nil {
		return report, err
	}
	code, err := gocode.File(s, g.pkg.Name)
	if err != nil {
		return report, err
	}
	if o.Check {
		err := report.put(g.path, code, true)
		return report, err
	}
	skeletons, err := g.skeletons(queues)
	if err = cmp.Or(err, g.checkReplaceable()); err != nil {
		return report, err
	}
	if err := report.put(g.path, code, false); err != nil {
		return report, err
	}
	for _, file := range skeletons {
		if err := textfile.Create(file.Path, file.Text); err != nil {
			return report, err
		}
		report.Written = append(report.Written, file.Path)
	}
	return report, nil
}

type generation struct {
	Options
	spec           *spec.Spec
	specFile, path string
	pkg            *gopackage.Package // without the generated file
}

// The go command gives underscores and dots in a file's name a meaning, as in _linux.
var notForFileNames = regexp.MustCompile(`[^\pL\pN]+`)

func outputName(specFile string) string {
	stem := strings.TrimSuffix(filepath.Base(specFile), filepath.Ext(specFile))
	return cmp.Or(strings.Trim(notForFileNames.ReplaceAllString(stem, "-"), "-"), "queues") + ".gen.go"
}

// readPackage settles the package's name, and reports Go names that it has already.
func (g *generation) readPackage() (_ []Finding, err error) {
	if g.pkg, err = gopackage.Read(g.Out, filepath.Base(g.path)); err != nil {
		return nil, err
	}
	name := cmp.Or(g.Package, g.spec.Package, g.pkg.NameOrDefault())
	if g.pkg.Name != "" && g.pkg.Name != name {
		return nil, fmt.Errorf("the code is for package %s, but %s holds package %s; change the spec's package, or pass --package or --out", name, g.Out, g.pkg.Name)
	}
	g.pkg.Name = name

	clashes := finding.List{File: g.specFile}
	names := gocode.Unexported(g.spec)
	maps.Copy(names, g.spec.Declared)
	for name, origin := range names {
		file := g.pkg.Declared[name]
		if file == "" {
			continue
		}
		hint := "give one of them another name"
		if strings.HasSuffix(file, ".gen.go") {
			hint = "delete that file if its spec was renamed, or else set a go_name"
		}
		clashes.Add(finding.Error, "name-taken", origin.Pos, "the %s needs the Go name %s, which %s declares; %s", origin.What, name, file, hint)
	}
	return clashes.Sorted(), nil
}

// checkReplaceable refuses to replace a file that a person wrote, or that belongs to another spec
// of the same name. The output records no path, so for a spec outside the output folder the sign
// of that is a file that has no name in common with it.
func (g *generation) checkReplaceable() error {
	old, err := os.ReadFile(g.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && len(old) == 0:
		return nil
	case err != nil:
		return err
	case !bytes.Contains(old, []byte(gocode.Header)):
		return fmt.Errorf("%s was not written by qgen, so it is not replaced; rename it, or the spec", g.path)
	case sameDir(g.Out, filepath.Dir(g.specFile)) && !g.hasNamesake():
		return nil
	}
	for name := range gocode.Unexported(g.spec) {
		if bytes.Contains(old, []byte("\nvar "+name+" = ")) {
			return nil
		}
	}
	return fmt.Errorf("%s has no queue or message in common with %s, so it seems to come from another spec of that name; rename one spec, or delete the file", g.path, g.specFile)
}

// hasNamesake reports whether another spec beside this one would get the same output file.
func (g *generation) hasNamesake() bool {
	entries, _ := os.ReadDir(g.Out) // it was read a moment ago
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		isSpec := slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(e.Name()))
		return isSpec && e.Name() != filepath.Base(g.specFile) && outputName(e.Name()) == filepath.Base(g.path)
	})
}

func sameDir(a, b string) bool {
	a, errA := filepath.Abs(a)
	b, errB := filepath.Abs(b)
	return errA == nil && errB == nil && a == b
}

func (g *generation) skeletonQueues() ([]*spec.Queue, error) {
	for _, name := range g.Queues {
		q, err := findQueue(g.spec, name)
		if err != nil {
			return nil, err
		}
		if q.Consumer == nil {
			return nil, usagef("the queue %s has no consumer in the spec, and so no handler", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(g.spec.Queues), func(q *spec.Queue) bool {
		return g.NoHandlers || q.Consumer == nil || len(g.Queues) > 0 && !slices.Contains(g.Queues, q.Name)
	}), nil
}

func (g *generation) skeletons(queues []*spec.Queue) (_ []skeleton.File, err error) {
	to := skeleton.Target{Package: g.pkg}
	if len(queues) > 0 && g.Handlers != "" && !sameDir(g.Handlers, g.Out) {
		if g.pkg.Name == "main" {
			return nil, usagef("handlers in %s could not import package main; generate into a package of another name", g.Handlers)
		}
		if to.Import, err = gopackage.ImportPath(g.Out); err != nil {
			return nil, err
		}
		if to.Package, err = gopackage.Read(g.Handlers, ""); err != nil {
			return nil, err
		}
		to.ImportName = g.pkg.Name
	}
	return skeleton.Files(g.spec, queues, to)
}
