package jetstream

import (
	"os"
	"path/filepath"
)

// damagedFile is there from when a body could not be read, until a recovery has read them all.
func damagedFile(dir string) string { return filepath.Join(dir, "damaged") }

func (sp *Space) markDamaged() {
	sp.damaged.Store(true)
	if sp.dir != "" {
		_ = os.WriteFile(damagedFile(sp.dir), nil, 0o600) // without it, the next read finds the damage again
	}
}

func (sp *Space) isDamaged() bool {
	_, err := os.Stat(damagedFile(sp.dir))
	return sp.damaged.Load() || (sp.dir != "" && err == nil)
}

func (sp *Space) clearDamaged() {
	sp.damaged.Store(false)
	if sp.dir != "" {
		_ = os.Remove(damagedFile(sp.dir)) // usually there is none
	}
}
