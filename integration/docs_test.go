package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

func textOfFile(t *testing.T, path string) string { return string(must(os.ReadFile(path))(t)) }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Each paragraph of code stands by itself, since a test has lines of its own between them.
func TestTheGoCodeOfTheFirstPagesIsCompiledAndRun(t *testing.T) {
	var tested string
	for _, pattern := range []string{"../jms/example_test.go", "../examples/tutorial/*.go", "../examples/recipes/*.go"} {
		for _, path := range must(filepath.Glob(pattern))(t) {
			tested += oneLine(textOfFile(t, path))
		}
	}
	for _, page := range []string{"../README.md", "../docs/tutorial.md", "../docs/recipes.md"} {
		blocks := slices.DeleteFunc(codeBlock.FindAllStringSubmatch(textOfFile(t, page), -1), func(block []string) bool { return block[1] != "go" })
		equal(t, page+" has Go code", len(blocks) > 0, true)
		for _, block := range blocks {
			for paragraph := range strings.SplitSeq(block[2], "\n\n") {
				if !strings.Contains(tested, oneLine(paragraph)) {
					t.Errorf("no example has this code of %s:\n%s", page, paragraph)
				}
			}
		}
	}
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)(#:]*)(?:#([^)]+))?\)`)
	for _, pattern := range []string{"../*.md", "../docs/*.md", "../docs/reference/*.md"} {
		for _, page := range must(filepath.Glob(pattern))(t) {
			for _, found := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(textOfFile(t, page), ""), -1) {
				target := page
				if found[1] != "" {
					target = filepath.Join(filepath.Dir(page), found[1])
				}
				if _, err := os.Stat(target); err != nil || (found[2] != "" && !slices.Contains(anchorsOf(textOfFile(t, target)), found[2])) {
					t.Errorf("%s has the broken link %s", page, found[0][1:])
				}
			}
		}
	}
}

// anchorsOf names the headings as GitHub does.
func anchorsOf(page string) (anchors []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}
