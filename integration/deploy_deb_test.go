//go:build install && linux

package integration

import (
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
)

// The script runs on a throwaway overlay of this machine's root, with a network of its own.
const inThrowawaySystem = `
	mount -t tmpfs tmpfs "$scratch"
	mkdir "$scratch/changes" "$scratch/work" "$scratch/root"
	mount -t overlay overlay -o "lowerdir=/,upperdir=$scratch/changes,workdir=$scratch/work" "$scratch/root"
	mount --rbind /dev "$scratch/root/dev"
	cp "$package" "$scratch/root/postbag.deb"
	cp testdata/try_deb.sh "$scratch/root/"
	ip link set lo up
	exec env -u TMPDIR chroot "$scratch/root" sh -eu /try_deb.sh`

func TestDeployTheDebInstallsServesUpgradesAndLeavesTheMessages(t *testing.T) {
	t.Parallel()
	dist, name := t.TempDir(), "postbag-linux-"+runtime.GOARCH+".deb"
	shell(t, published(t), `make dist DIST="$dist" PLATFORMS=linux/`+runtime.GOARCH+`; grep $name "$dist/SHA256SUMS"`, "dist="+dist, "name="+name)
	// It must rise with each commit's time, or apt would not see an upgrade.
	if version := shell(t, dist, "dpkg-deb --field "+name+" Version"); !regexp.MustCompile(`^0\.0\.0~\d{14}-`).MatchString(version) {
		t.Errorf("the version is %q", version)
	}
	// In a PID namespace, nothing outlasts the script.
	report := shell(t, ".", `timeout -s KILL 120 unshare --mount --net --pid --kill-child sh -ec "$script"`,
		"script="+inThrowawaySystem, "scratch="+t.TempDir(), "package="+filepath.Join(dist, name))
	equal(t, "the script's report", report, `enabled units: 0
750 root:postbag-config /etc/postbag
640 root:postbag-config /etc/postbag/postbag.yaml
the settings are valid
listens on: 127.0.0.1:4222
after an upgrade, the file ends with: max_delivery_num: 3
after a purge, there is: /var/lib/postbag
received: one teapot
`)
}
