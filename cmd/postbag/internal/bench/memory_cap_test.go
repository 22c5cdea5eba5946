package bench

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAGroupThatCannotLimitMemoryIsNeitherUsedNorLeftBehind(t *testing.T) {
	mount := t.TempDir()
	if err := os.WriteFile(filepath.Join(mount, "cgroup.procs"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	group := makeCgroup(mount, "4:memory:/absent\n1:cpu:/\n0::/\n", "bench")
	if left, _ := os.ReadDir(mount); group != "" || len(left) != 1 {
		t.Errorf("got the group %q, and the files %v", group, left)
	}
}
