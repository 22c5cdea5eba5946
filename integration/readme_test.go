package integration

import (
	"os"
	"strings"
	"testing"
)

func TestTheReadmesHelloWorldIsTheCompiledExample(t *testing.T) {
	_, code, _ := strings.Cut(string(must(os.ReadFile("../README.md"))(t)), "```go")
	code, _, _ = strings.Cut(code, "```")
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	if words(code) == "" || !strings.Contains(words(string(must(os.ReadFile("../jms/example_test.go"))(t))), words(code)) {
		t.Fatalf("jms/example_test.go does not contain:%s", code)
	}
}
