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

// Breaks returns the changes from the module in oldDir to the module in newDir that can stop a program from
// compiling. It compares the old module's public packages that match the patterns. The variables in env, such as
// GOOS, are added to the environment of the go command.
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

	// Apidiff assumes that a type of another package is unchanged if its name is. That misses changes to an internal
	// type that users can reach, for example through an alias, so compare those types as well.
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

// incompatible returns apidiff's message for each incompatible change of a package.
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

// publicPackages returns the paths of the packages that match the patterns, and that another module can import.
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

// load returns, by path, the given packages and the packages of their module that they depend on.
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
