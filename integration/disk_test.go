//go:build disks

package integration

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// disk is a scratch ext4 file system in an image. It needs root, loop devices
// and e2fsprogs, which is why these tests have a build tag.
type disk struct {
	t            testing.TB
	image, mount string
}

func newDisk(t testing.TB, size int64) *disk {
	t.Helper()
	dir := t.TempDir()
	d := &disk{t: t, image: filepath.Join(dir, "image"), mount: filepath.Join(dir, "mount")}
	ok(t, errors.Join(os.Mkdir(d.mount, 0o700), os.WriteFile(d.image, nil, 0o600), os.Truncate(d.image, size)))
	d.run("mkfs.ext4", "-q", "-m0", "-b4096", "-E", "lazy_itable_init=0,lazy_journal_init=0", d.image)
	d.attach()
	t.Cleanup(func() { d.run("umount", d.mount) })
	return d
}

func (d *disk) run(name string, args ...string) {
	d.t.Helper()
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v: %s", name, err, output)
	}
}

// attach keeps the file system from flushing on the broker's behalf.
func (d *disk) attach() { d.run("mount", "-o", "loop,commit=600", d.image, d.mount) }

func (d *disk) dataDir() string { return filepath.Join(d.mount, "data") }

// cutPower keeps only what has reached the image. Whoever writes must be dead.
func (d *disk) cutPower() {
	d.run("cp", "--sparse=always", d.image, d.image+".cut")
	d.run("umount", d.mount)
	ok(d.t, os.Rename(d.image+".cut", d.image))
	d.attach()
}

// fill takes every free byte, as another program might, and returns what frees them.
func (d *disk) fill() (free func()) {
	name := filepath.Join(d.mount, "filler")
	file := must(os.Create(name))(d.t)
	defer file.Close()
	for size, offset := int64(1<<30), int64(0); size >= 4096; {
		if syscall.Fallocate(int(file.Fd()), 0, offset, size) == nil {
			offset += size
		} else {
			size /= 2
		}
	}
	return func() { ok(d.t, os.Remove(name)) }
}
