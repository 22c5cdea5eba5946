package core

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The linter checks the imports and the calls. It has no rule for these statements.
func TestTheRulesStartNoGoroutineAndWaitOnNoChannel(t *testing.T) {
	for _, dir := range []string{"core", "routing", "peers", "channel", "bridge", "assembly", "queue", "keys", "transfer", "network"} {
		paths, err := filepath.Glob(filepath.Join("..", dir, "*.go"))
		if err != nil || len(paths) == 0 {
			t.Fatalf("package %s has no files: %v", dir, err)
		}
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			files := token.NewFileSet()
			file, err := parser.ParseFile(files, path, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				switch node.(type) {
				case *ast.GoStmt, *ast.SelectStmt, *ast.ChanType:
					t.Errorf("%v: the rules run on one thread; ask the Env", files.Position(node.Pos()))
				}
			}
		}
	}
}
