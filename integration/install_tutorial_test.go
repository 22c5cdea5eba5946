//go:build install && unix

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// A block is a file if the line before it names one. A block of text is what the commands before it print.
var tutorialBlock = regexp.MustCompile("(?s)(?:`([\\w.]+)`:\n\n)?```(\\w+)\n(.*?)```")

// The tutorial's own port may be taken, so each of its commands is given another.
func TestInstallAndFollowTheTutorial(t *testing.T) {
	home, address := t.TempDir(), freeAddress()
	ok(t, os.Rename(published(t), filepath.Join(home, "postbag")))
	variables := []string{
		"GOBIN=" + home + "/bin", "PATH=" + home + "/bin:" + os.Getenv("PATH"), "CGO_ENABLED=0", "GOFLAGS=-trimpath",
		"POSTBAG_LISTEN=" + address, "POSTBAG_URL=failover:(nats://" + address + ")",
	}
	dir, printed := home, ""
	var running []*process
	for _, block := range tutorialBlock.FindAllStringSubmatch(textOfFile(t, "../docs/tutorial.md"), -1) {
		switch name, language, text := block[1], block[2], block[3]; {
		case name != "":
			ok(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		case language == "text":
			for word := range strings.FieldsSeq(regexp.MustCompile(`\S*…\S*`).ReplaceAllString(text, "")) {
				if !strings.Contains(printed, word) {
					t.Fatalf("want %q in:\n%s", word, printed)
				}
			}
		case strings.Contains(text, "# leave it running"):
			if strings.Contains(text, "--config") { // the page says to stop the earlier ones
				for _, p := range running {
					p.signal(syscall.SIGINT)
				}
			}
			cmd := exec.Command("sh", "-ec", "exec env "+text)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), variables...)
			running = append(running, startProcess(t, new(logBuffer), cmd))
		default:
			printed = strings.TrimSpace(shell(t, dir, text+"echo; pwd", variables...))
			dir = printed[strings.LastIndexByte(printed, '\n')+1:]
		}
	}
	equal(t, "the programs that it has started", len(running), 4)
}
