package bench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const capBytes = 512 << 20

// capMemory limits the brokers that serve starts: by GOMEMLIMIT if that is set already, or else by a
// cgroup, or else by a GOMEMLIMIT of its own. release follows the end of the last broker.
func (b *bench) capMemory() (release func()) {
	b.note("cgroup", 0)
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	membership, _ := os.ReadFile("/proc/self/cgroup") // without it there are no cgroups
	group := makeCgroup("/sys/fs/cgroup", string(membership), filepath.Base(b.dir))
	if group == "" {
		b.env = append(b.env, fmt.Sprint("GOMEMLIMIT=", capBytes))
		return func() {}
	}
	b.note("cgroup", 1)
	// The broker must be inside before it starts, since it reads its limit then.
	b.launcher = []string{"sh", "-c", `echo $$ > "$0" && exec "$@"`, filepath.Join(group, "cgroup.procs")}
	return func() { _ = os.Remove(group) } // an empty one that stays does no harm
}

// makeCgroup makes one below the process's own, whose limits so stay in force. It returns its directory, or "".
func makeCgroup(mount, membership, name string) string {
	for line := range strings.Lines(membership) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, own, _ := strings.Cut(rest, ":")
		limitFile, known := map[string]string{"memory": "memory.limit_in_bytes", "": "memory.max"}[controller]
		parent := filepath.Join(mount, controller, own)
		if _, err := os.Stat(filepath.Join(parent, "cgroup.procs")); !known || err != nil {
			continue
		}
		group := filepath.Join(parent, name)
		if os.Mkdir(group, 0o700) != nil {
			continue
		}
		if writeLimit(filepath.Join(group, limitFile)) == nil {
			return group
		}
		_ = os.Remove(group) // as in capMemory
	}
	return ""
}

// writeLimit does not create the file: the kernel has, if the group may limit memory.
func writeLimit(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(file, capBytes)
	return errors.Join(err, file.Close())
}
