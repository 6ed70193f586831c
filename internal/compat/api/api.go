// Package api compares the exported API of two versions of a module.
package api

import (
	"errors"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// Breaks returns the changes from the module in oldDir to that in newDir that can stop a program
// from compiling. It compares the public packages of the old module that match the patterns. Env is
// added to the environment of the go command, as for another GOOS.
func Breaks(oldDir, newDir string, env []string, patterns ...string) ([]string, error) {
	public, err := publicPackages(oldDir, env, patterns)
	if err != nil {
		return nil, err
	}
	before, err := load(oldDir, env, public)
	if err != nil {
		return nil, err
	}
	after, err := load(newDir, env, public)
	if err != nil {
		return nil, err
	}

	var breaks []string
	exposed := exposedTypes{}
	for _, path := range public {
		for _, change := range incompatible(before[path], after[path]) {
			breaks = append(breaks, path+": "+change)
		}
		exposed.addPackage(before[path])
	}

	// Apidiff takes a type of another package to be unchanged if its name is. That is not enough for
	// an internal type that users can reach, as through an alias, so those are compared as well.
	for name := range exposed {
		path := name.Pkg().Path()
		for _, change := range incompatible(before[path], after[path]) {
			if subject(change) == name.Name() || after[path] == nil {
				breaks = append(breaks, path+": "+change)
			}
		}
	}
	slices.Sort(breaks)
	return slices.Compact(breaks), nil
}

func incompatible(before, after *types.Package) (messages []string) {
	if after == nil {
		return []string{"the package is gone"}
	}
	for _, change := range apidiff.Changes(before, after).Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

// subject returns the name T in a message of apidiff such as "T: …", "T.Field: …" or "(*T).Method: …".
func subject(message string) string {
	message = strings.TrimPrefix(message, "(*")
	return message[:strings.IndexAny(message, ".:)[")]
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

func config(dir string, env []string, mode packages.LoadMode) *packages.Config {
	return &packages.Config{Dir: dir, Env: slices.Concat(os.Environ(), env, []string{"GOWORK=off"}), Mode: mode}
}

func publicPackages(dir string, env, patterns []string) (paths []string, err error) {
	found, err := packages.Load(config(dir, env, packages.NeedName), patterns...)
	if err != nil {
		return nil, err
	}
	for _, p := range found {
		if p.Name != "main" && !isInternal(p.PkgPath) {
			paths = append(paths, p.PkgPath)
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("no public package in %s matches %q", dir, patterns)
	}
	return paths, nil
}

// load returns the packages with the given paths, and those of their module that they depend on.
func load(dir string, env, paths []string) (map[string]*types.Package, error) {
	const graph = packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedModule
	roots, err := packages.Load(config(dir, env, graph), paths...)
	if err != nil {
		return nil, err
	}
	paths = slices.Clone(paths)
	for p := range packages.Postorder(roots) {
		if p.Module != nil && p.Module.Main {
			paths = append(paths, p.PkgPath)
		}
	}

	loaded, err := packages.Load(config(dir, env, packages.NeedName|packages.NeedTypes), paths...)
	byPath := map[string]*types.Package{}
	for _, p := range loaded {
		byPath[p.PkgPath] = p.Types
		for _, problem := range p.Errors {
			err = errors.Join(err, fmt.Errorf("load %s from %s: %w", p.PkgPath, dir, problem))
		}
	}
	return byPath, err
}
