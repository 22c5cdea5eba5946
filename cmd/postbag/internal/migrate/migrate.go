package migrate

import (
	"slices"
)

// Result is a configuration, and the account of how it came about.
type Result struct {
	YAML   []byte
	Report Report
}

type importer struct {
	plan
	// jndi holds the destinations that jndi.properties binds, by their JNDI name.
	jndi     map[string][]destination
	jaas     jaasFiles
	handlers []Handler
	gaps     []gap
	// actions and notes are what no single setting says.
	actions, notes []string

	sawActiveMQ, sawHitachi, sawStatements bool
}

// Import reads the files. One with no byte-order mark and no XML declaration
// that says otherwise is in the given encoding.
func Import(paths []string, fallback Encoding) (Result, error) {
	var files []*node
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		file, err := readFile(path, fallback)
		if err != nil {
			return Result{}, err
		}
		files = append(files, file)
	}
	return convert(files)
}

func convert(files []*node) (Result, error) {
	if err := resolvePlaceholders(files); err != nil {
		return Result{}, err
	}
	im := &importer{jndi: map[string][]destination{}}
	all := &node{children: files}

	// Whatever declares queues comes before the patterns that apply to them.
	im.jaas = takeJAASFiles(files)
	im.hitachiProperties(all)
	im.hitachiStatements(all)
	im.jndiProperties(all)
	im.resourceAdapter(all)
	im.messageDrivenBeans(all)
	im.activeMQ(all)

	config := im.settle()
	if !holdsImported(all) {
		im.act(nil, "Nothing in these files has a counterpart in Postbag.")
	}
	report, err := im.report(files)
	if err != nil {
		return Result{}, err
	}
	text, err := encodeConfig(config, im.gaps, report)
	return Result{YAML: text, Report: report}, err
}
