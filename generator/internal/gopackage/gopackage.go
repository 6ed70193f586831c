// Package gopackage finds out what a folder of Go code declares already.
package gopackage

import (
	"errors"
	"fmt"
	"go/ast"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/mod/modfile"

	"github.com/qgen-go/qgen/generator/internal/gonames"
)

// A Package is the Go files of a folder, without its tests. The folder need not exist.
type Package struct {
	Dir      string
	Name     string            // empty if the folder has no Go file
	Declared map[string]string // from each top-level name to the file that declares it
	Types    map[string]*Type  // the types that can have methods, by name
}

// A Type is a declared type with its methods.
type Type struct {
	Methods   map[string]Method // by name
	Asserted  []string          // the interfaces in declarations such as var _ I = T{}
	Receiver  string            // as its methods write it, such as "h *Payments"
	HasFields bool              // whether it is a struct with at least one field
}

// A Method is as much of a method's declaration as tells the kinds of handler apart.
type Method struct {
	Params     int    // how many parameters it has
	TakesSlice bool   // whether its last parameter is a slice, as that of a batch handler is
	Receiver   string // such as "h *Payments"
}

func newPackage(dir string) *Package {
	return &Package{Dir: dir, Declared: map[string]string{}, Types: map[string]*Type{}}
}

// Read reads the package in dir, except for the file named skip.
func Read(dir, skip string) (*Package, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	p := newPackage(dir)
	for _, entry := range entries {
		if entry.Name() == skip || entry.IsDir() || !isSourceFile(entry.Name()) {
			continue
		}
		if err := p.addFile(filepath.Join(dir, entry.Name())); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// isSourceFile reports whether "go build" would read a file of this name.
func isSourceFile(name string) bool {
	isHidden := name[0] == '.' || name[0] == '_'
	return strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") && !isHidden
}

// TestNames returns the top-level names in the test files of dir. It skips a file that does not parse.
func TestNames(dir string) map[string]bool {
	tests := newPackage(dir)
	entries, _ := os.ReadDir(dir) // Read reports what is wrong with the folder.
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), "_test.go") {
			_ = tests.addFile(filepath.Join(dir, entry.Name()))
		}
	}

	names := map[string]bool{}
	for name := range tests.Declared {
		names[name] = true
	}
	return names
}

func (p *Package) addFile(file string) error {
	f, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution|parser.ParseComments)
	if err != nil {
		return fmt.Errorf("%w (qgen reads the package to see which names and handlers it has)", err)
	}
	if isIgnored(f) {
		return nil
	}

	p.Name = f.Name.Name
	for _, decl := range f.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv == nil {
				p.Declared[decl.Name.Name] = file
			} else if len(decl.Recv.List) == 1 {
				p.addMethod(decl.Recv.List[0], decl)
			}
		case *ast.GenDecl:
			for _, s := range decl.Specs {
				p.addSpec(file, s)
			}
		}
	}
	return nil
}

// isIgnored reports whether a file is kept out of every build, as a script for `go run` is.
func isIgnored(f *ast.File) bool {
	for _, group := range f.Comments {
		for _, c := range group.List {
			expr, err := constraint.Parse(c.Text)
			if err == nil && expr.String() == "ignore" && c.Pos() < f.Package {
				return true
			}
		}
	}
	return false
}

// assertedType finds T in T{}, &T{} and (*T)(nil).
var assertedType = regexp.MustCompile(`^[&(*]*([\pL\pN_]+)[{)]`)

func (p *Package) addSpec(file string, s ast.Spec) {
	switch s := s.(type) {
	case *ast.ValueSpec:
		for _, name := range s.Names {
			p.Declared[name.Name] = file
		}
		if s.Type != nil && len(s.Values) == 1 && s.Names[0].Name == "_" {
			p.addAssertion(s.Type, s.Values[0])
		}
	case *ast.TypeSpec:
		p.Declared[s.Name.Name] = file
		if body, isStruct := s.Type.(*ast.StructType); isStruct && s.TypeParams == nil && !s.Assign.IsValid() {
			p.typeOf(s.Name.Name).HasFields = body.Fields.NumFields() > 0
		}
	}
}

// addAssertion records a declaration of the form var _ iface = value.
func (p *Package) addAssertion(iface, value ast.Expr) {
	match := assertedType.FindStringSubmatch(types.ExprString(value))
	if match == nil {
		return
	}
	qualified := types.ExprString(iface)
	t := p.typeOf(match[1])
	t.Asserted = append(t.Asserted, qualified[strings.LastIndex(qualified, ".")+1:])
}

// typeOf returns the type with a name, which it adds if it is new.
func (p *Package) typeOf(name string) *Type {
	if p.Types[name] == nil {
		p.Types[name] = &Type{Methods: map[string]Method{}, Receiver: "h " + name}
	}
	return p.Types[name]
}

// handlerBodyNames are the names that the method of a skeleton uses, and that its receiver must not have.
var handlerBodyNames = []string{"ctx", "tx", "msg", "d", "msgs", "ds", "i", "err", "errors", "runtime"}

func (p *Package) addMethod(receiver *ast.Field, method *ast.FuncDecl) {
	expr := receiver.Type
	star := ""
	if pointer, ok := expr.(*ast.StarExpr); ok {
		expr = pointer.X
		star = "*"
	}
	typeParams := ""
	switch generic := expr.(type) {
	case *ast.IndexExpr:
		expr = generic.X
		typeParams = "[_]"
	case *ast.IndexListExpr:
		expr = generic.X
		typeParams = "[_" + strings.Repeat(", _", len(generic.Indices)-1) + "]"
	}
	typeName, ok := expr.(*ast.Ident)
	if !ok {
		return
	}

	variable := "h"
	if len(receiver.Names) == 1 && !slices.Contains(handlerBodyNames, receiver.Names[0].Name) {
		variable = receiver.Names[0].Name
	}
	t := p.typeOf(typeName.Name)
	t.Receiver = variable + " " + star + typeName.Name + typeParams
	params := method.Type.Params
	t.Methods[method.Name.Name] = Method{
		Params:     params.NumFields(),
		TakesSlice: endsInSlice(params),
		Receiver:   t.Receiver,
	}
}

func endsInSlice(params *ast.FieldList) bool {
	if len(params.List) == 0 {
		return false
	}
	_, isSlice := params.List[len(params.List)-1].Type.(*ast.ArrayType)
	return isSlice
}

// NameOrDefault returns the package's name, or else the one that its first file should have:
// main at the root of a module, and elsewhere the name of the folder.
func (p *Package) NameOrDefault() string {
	if p.Name != "" {
		return p.Name
	}
	if _, err := os.Stat(filepath.Join(p.Dir, "go.mod")); err == nil {
		return "main"
	}
	abs, _ := filepath.Abs(p.Dir) // Without a working directory, the fallback below will do.
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, filepath.Base(abs))
	if !gonames.IsValidPackage(name) {
		return "queues"
	}
	return name
}

// ImportPath returns the path by which other packages import the one in dir.
func ImportPath(dir string) (string, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	root := ModuleRoot(abs)
	if root == "" {
		return "", fmt.Errorf(
			"%s is in no Go module, so handlers elsewhere could not import it; "+
				"run `go mod init`, or generate into the handlers' module with --out", dir)
	}
	text, err := os.ReadFile(filepath.Join(root, "go.mod"))
	if err != nil {
		return "", err
	}
	belowRoot, err := filepath.Rel(root, abs)
	if err != nil {
		return "", err
	}
	return path.Join(modfile.ModulePath(text), filepath.ToSlash(belowRoot)), nil
}

// ModuleRoot returns the absolute path of the folder whose go.mod covers dir, or "" if there is none.
func ModuleRoot(dir string) string {
	root, err := filepath.Abs(dir)
	if err != nil {
		return ""
	}
	for {
		if info, err := os.Stat(filepath.Join(root, "go.mod")); err == nil && !info.IsDir() {
			return root
		}
		if filepath.Dir(root) == root {
			return ""
		}
		root = filepath.Dir(root)
	}
}
