//go:build planted

package simulation

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Each bug is compiled in through an overlay, so the product has no switch for it.
func TestTheSimulationCatchesEachPlantedBug(t *testing.T) {
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			path, text := bug.plant(t)
			planted, overlay := filepath.Join(t.TempDir(), "planted.go"), filepath.Join(t.TempDir(), "overlay.json")
			replacement, err := json.Marshal(map[string]map[string]string{"Replace": {path: planted}})
			if err := errors.Join(err, os.WriteFile(planted, []byte(text), 0o600), os.WriteFile(overlay, replacement, 0o600)); err != nil {
				t.Fatal(err)
			}
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlay, "-run", "^TestSimulation$", ".", "-simulate.crashes", "10000").CombinedOutput()
			_, found, caught := strings.Cut(string(output), "Replay it with")
			if !caught {
				t.Fatalf("the simulation did not catch it:\n%s", output)
			}
			t.Logf("%.200s", strings.TrimSpace(strings.Split(found, "\n")[1]))
		})
	}
}
