// Compare runs each workload on Postbag and on ActiveMQ in turn, and prints the
// median ratios. Run it with make bench, on an idle machine.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// row is a comparison. Its floor and aim are for Postbag's figure over ActiveMQ's.
type row struct {
	name, flags string
	// ownFlags and peerFlags go to one side only.
	ownFlags, peerFlags string
	floor, aim          float64
}

const latencyRow = "median latency, µs"

var rows = []row{
	{"send, 1 producer", "--workload send", "", "", 0.9, 1.2},
	{"send, 16 producers", "--workload send --producers 16", "", "", 1.2, 3},
	{"pipe, 16 by 16", "--workload pipe --producers 16 --consumers 16", "", "", 1.2, 3},
	{"drain", "--workload drain", "", "", 2, 5},
	{"drain, after a restart", "--workload drain", "--restart", "", 2, 5},
	{"tx, 16 sessions, each message", "--workload tx --consumers 16", "", "", 2, 4},
	{"tx, batches of 100", "--workload tx --batch 100", "", "", 2, 4},
	{"selector", "--workload selector", "", "", 1, 3},
	{"poison", "--workload poison", "", "", 1, 3},
	{"pipe, 16 by 16, periodic", "--workload pipe --producers 16 --consumers 16 --durability periodic", "", "", 2, 4},
	{latencyRow, "--workload latency", "", "--concurrent-store false", 1.5, 1},
}

func main() {
	own := flag.String("postbag", "bin/postbag", "the postbag binary")
	peer := flag.String("activemq", "bench/activemq/activemq-bench", "the ActiveMQ harness")
	runs := flag.Int("runs", 3, "pairs of runs for each row")
	only := flag.String("rows", "", "a regular expression that chooses rows")
	flag.Parse()
	chosen, err := regexp.Compile(*only)
	if err != nil || *runs < 1 {
		log.Fatalf("-rows takes a regular expression, and -runs a number from 1: %v", err)
	}
	fmt.Println("| Workload | Postbag | ActiveMQ | Ratio | Range | Floor | Aim | |\n|---|--:|--:|--:|--:|--:|--:|---|")
	for _, r := range rows {
		if !chosen.MatchString(r.name) {
			continue
		}
		var owns, peers, ratios []float64
		for range *runs {
			// Go has no JIT compiler to wait for.
			a := r.measure(*own, "bench --warmup 2 "+r.ownFlags)
			b := r.measure(*peer, r.peerFlags)
			owns = append(owns, a)
			peers = append(peers, b)
			ratios = append(ratios, a/b)
		}
		ratio := median(ratios)
		fmt.Printf("| %s | %.0f | %.0f | %.2f | %.2f–%.2f | %g | %g | %s |\n",
			r.name, median(owns), median(peers), ratio, slices.Min(ratios), slices.Max(ratios), r.floor, r.aim, r.verdict(ratio))
	}
}

func (r row) measure(program, flags string) float64 {
	cmd := exec.Command(program, strings.Fields(flags+" --transport tcp "+r.flags)...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	var result struct {
		Rate float64 `json:"msgs_per_s"`
		P50  float64 `json:"p50_us"`
	}
	if err == nil {
		err = json.Unmarshal(output, &result)
	}
	if err == nil && result.Rate == 0 {
		err = errors.New("it stalled")
	}
	if err != nil {
		log.Fatalf("%s: %v", cmd, err)
	}
	if r.name == latencyRow {
		return result.P50
	}
	return result.Rate
}

func (r row) verdict(ratio float64) string {
	reaches := func(target float64) bool {
		if r.name == latencyRow {
			return ratio <= target
		}
		return ratio >= target
	}
	switch {
	case reaches(r.aim):
		return "aim met"
	case reaches(r.floor):
		return "floor met"
	}
	return "floor missed"
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
