package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// hiddenStatements returns the positions of the if and switch headers in file that hide a statement.
// A header may hold only an assignment of what it tests, as in "if err := f(); err != nil".
func hiddenStatements(file *ast.File) []token.Pos {
	var hidden []token.Pos
	for node := range ast.Preorder(file) {
		var header ast.Stmt
		var tested []ast.Expr
		switch node := node.(type) {
		case *ast.IfStmt:
			header, tested = node.Init, []ast.Expr{node.Cond}
		case *ast.SwitchStmt:
			header, tested = node.Init, testedBySwitch(node)
		}
		if header != nil && !declaresWhatIsTested(header, tested) {
			hidden = append(hidden, header.Pos())
		}
	}
	return hidden
}

func testedBySwitch(statement *ast.SwitchStmt) []ast.Expr {
	if statement.Tag != nil {
		return []ast.Expr{statement.Tag}
	}
	var tested []ast.Expr
	for _, clause := range statement.Body.List {
		tested = append(tested, clause.(*ast.CaseClause).List...)
	}
	return tested
}

// declaresWhatIsTested accepts only ":=". A plain "=" changes a variable that outlives the statement,
// which is easy to overlook in a header.
func declaresWhatIsTested(header ast.Stmt, tested []ast.Expr) bool {
	assignment, ok := header.(*ast.AssignStmt)
	if !ok || assignment.Tok != token.DEFINE {
		return false
	}
	return slices.ContainsFunc(assignment.Lhs, func(declared ast.Expr) bool {
		return mentions(tested, types.ExprString(declared))
	})
}

func mentions(expressions []ast.Expr, name string) bool {
	for _, expression := range expressions {
		for node := range ast.Preorder(expression) {
			if identifier, ok := node.(*ast.Ident); ok && identifier.Name == name {
				return true
			}
		}
	}
	return false
}

func TestWhichHeadersHideAStatement(t *testing.T) {
	for statement, want := range map[string]int{
		"if err := f(); err != nil {}":        0,
		"if v, ok := m[k]; ok {}":             0,
		"switch v := f(); { case v > 0: }":    0,
		"if err = f(); err != nil {}":         1,
		"if pause := f(); n > 0 { g(pause) }": 1,
		"if n++; n > 3 {}":                    1,
		"if a {} else if f(); b {}":           1,
		"switch v := f(); n { case 1: g(v) }": 1,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() {"+statement+"}", 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(hiddenStatements(file)); got != want {
			t.Errorf("%s: got %d findings, want %d", statement, got, want)
		}
	}
}

func TestNoHeaderHidesAStatement(t *testing.T) {
	// The code in release1 is frozen as the first release left it.
	skipped := []string{".git", "node_modules", "testdata", "release1"}
	files := token.NewFileSet()
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(skipped, entry.Name()):
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go"):
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.ParseComments)
		if err != nil || ast.IsGenerated(file) {
			return err
		}
		for _, pos := range hiddenStatements(file) {
			t.Errorf("%s: move this statement out of the header, to a line of its own", files.Position(pos))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
