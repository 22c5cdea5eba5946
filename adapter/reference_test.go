package adapter

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"strings"
	"testing"

	"github.com/postbag/postbag/internal/reference"
	"github.com/postbag/postbag/internal/schema"
)

func TestTheReferenceOfSettingsIsCurrent(t *testing.T) {
	page := settingsPage{T: t, comments: schemaComments(t)}
	reference.Check(t, "../docs/reference/settings.md", "the comments in internal/schema",
		"# Settings\n\n[Configuration](../configuration.md) says how to write, override and reload them. A *secret* can also [come from a file or a variable](../security.md#secrets).\n"+
			"In Go a zero field means the default, so \"no limit\" is `adapter.Unlimited`, and the fields that begin with `No` are negative.\n\n## The broker\n"+
			page.section("", reflect.TypeFor[schema.File](), reflect.TypeFor[Config]()))
}

// schemaComments goes by type and field, as in File.Name.
func schemaComments(t *testing.T) map[string]string {
	file, err := parser.ParseFile(token.NewFileSet(), "../internal/schema/schema.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	comments := map[string]string{}
	var inType string
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.TypeSpec:
			inType = node.Name.Name
		case *ast.Field:
			if node.Doc != nil {
				comments[inType+"."+node.Names[0].Name] = node.Doc.Text()
			}
		}
	}
	return comments
}

type settingsPage struct {
	*testing.T
	comments map[string]string
}

// section returns the table of a struct's own keys, and then a section for each struct within it.
func (p settingsPage) section(path string, keys, inGo reflect.Type) string {
	table, within := reference.Header("Key", "Default", "Meaning", "Field of `"+inGo.Name()+"`"), ""
	for field := range keys.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		meaning := strings.Join(strings.Fields(p.comments[keys.Name()+"."+field.Name]), " ")
		names := strings.Split(cmp.Or(field.Tag.Get("go"), field.Name), ",")
		goField, exists := inGo.FieldByName(names[len(names)-1])
		if meaning == "" || !exists {
			p.Fatalf("%s%s needs a comment, and a field of %s", path, key, inGo)
		}
		if inner := structOf(goField.Type); inner != nil {
			within += "\n## " + path + key + "\n\n" + meaning + "\n" + p.section(path+key+".", structOf(field.Type), inner)
			continue
		}
		meaning, byDefault, _ := strings.Cut(meaning, " Default: ")
		if field.Tag.Get("as") == "secret" {
			meaning += " A secret."
		}
		if alias := field.Tag.Get("alias"); alias != "" {
			meaning += " Hitachi's name is `" + alias + "`."
		}
		table += reference.Row("`"+key+"`", strings.TrimSuffix(byDefault, "."), meaning, "`"+strings.Join(names, "`, `")+"`")
	}
	return table + within
}

// structOf returns a struct itself, or a list's, or nil.
func structOf(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	return t
}
