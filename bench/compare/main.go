// Compare runs each workload on Postbag and on ActiveMQ in turn, and prints the
// median ratios. Run it with make bench, on an idle machine.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// comparison is a row with its figures, one for each run.
type comparison struct {
	row
	owns, peers, ratios []float64
}

func main() {
	postbag := flag.String("postbag", "bin/postbag", "the postbag binary")
	harness := flag.String("activemq", "bench/activemq/activemq-bench", "the ActiveMQ harness")
	runs := flag.Int("runs", 3, "pairs of runs for each row")
	only := flag.String("rows", "", `a regular expression that chooses rows, such as "Java: send"`)
	chart := flag.String("chart", "", "an SVG file to draw the ratios in")
	flag.Parse()
	chosen, err := regexp.Compile(*only)
	if err != nil || *runs < 1 {
		log.Fatalf("-rows takes a regular expression, and -runs a number from 1: %v", err)
	}
	var all []*comparison
	for _, r := range rows {
		if chosen.MatchString(r.label()) {
			all = append(all, &comparison{row: r})
		}
	}
	for number := range *runs {
		p := pass{*postbag, *harness, map[string]result{}}
		for _, c := range all {
			own, peer := p.measure(c.row)
			c.owns = append(c.owns, own)
			c.peers = append(c.peers, peer)
			c.ratios = append(c.ratios, own/peer)
			log.Printf("run %d: %s: %.0f against %.0f, %.2f", number+1, c.label(), own, peer, own/peer)
		}
	}
	printTable(all)
	if *chart != "" {
		if err := os.WriteFile(*chart, drawChart(all), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func printTable(all []*comparison) {
	target := func(ratio float64) string {
		if ratio == 0 {
			return ""
		}
		return fmt.Sprint(ratio)
	}
	fmt.Println("| Client | Workload | Postbag | ActiveMQ | Ratio | Range | Floor | Aim | |\n|---|---|--:|--:|--:|--:|--:|--:|---|")
	for _, c := range all {
		ratio := median(c.ratios)
		fmt.Printf("| %s | %s | %.0f | %.0f | %.2f | %.2f–%.2f | %s | %s | %s |\n", c.client, c.name, median(c.owns), median(c.peers),
			ratio, slices.Min(c.ratios), slices.Max(c.ratios), target(c.floor), target(c.aim), c.verdict(ratio))
	}
}

// pass is one run of every row.
type pass struct {
	postbag, harness string
	// results is by command line, so that rows which need the same run share it.
	results map[string]result
}

type result map[figure]json.RawMessage

func (p pass) measure(r row) (own, peer float64) {
	// Go has no JIT compiler to wait for.
	ownProgram, ownFlags := p.postbag, "bench --warmup 2 --transport tcp"
	peerFlags := "--transport tcp"
	switch r.client {
	case javaClient, stompClient:
		ownProgram, ownFlags = p.harness, "--broker "+p.postbag
		peerFlags = "--broker activemq"
	case postgres:
		ownProgram, ownFlags = p.harness, "--broker "+p.postbag+" --store postgres"
		peerFlags = "--broker activemq --store postgres"
	case embedded:
		ownFlags = "bench --warmup 2 --transport vm"
		peerFlags = ""
	}
	flags := r.flags
	if flags == paced {
		flags += fmt.Sprintf(" --rate %.0f", p.run(rate, p.harness, peerFlags, r.peerFlags, pipe)/2)
	}
	return p.run(r.figure, ownProgram, ownFlags, r.ownFlags, flags), p.run(r.figure, p.harness, peerFlags, r.peerFlags, flags)
}

func (p pass) run(wanted figure, program string, flags ...string) (value float64) {
	cmd := exec.Command(program, strings.Fields(strings.Join(flags, " "))...)
	cmd.Stderr = os.Stderr
	figures := p.results[cmd.String()]
	if figures == nil {
		output, err := cmd.Output()
		if err == nil {
			err = json.Unmarshal(output, &figures)
		}
		if err != nil {
			log.Fatalf("%s: %v", cmd, err)
		}
		p.results[cmd.String()] = figures
	}
	if json.Unmarshal(figures[wanted], &value) != nil || value == 0 {
		log.Fatalf("%s: it stalled, or gave no %s", cmd, wanted)
	}
	return value
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
