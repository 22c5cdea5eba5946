package jetstream

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postbag/postbag/internal/fault"
)

func TestU13_EveryReplicaThatIsUpNeedsRoomForASendAndAMajorityForSettling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const reserve, megabyte = 64 << 20, 1 << 20
		s := &Store{Options: Options{Space: UnseenSpace(), Cluster: &Cluster{Replicas: 3}}}
		expect := func(settling bool, fullNode string) {
			t.Helper()
			err := s.checkRoom(megabyte, settling)
			if errors.Is(err, fault.Full) != (fullNode != "") || (err != nil && !strings.Contains(err.Error(), fullNode)) {
				t.Errorf("with settling %v: got %v, want the full node %q", settling, err, fullNode)
			}
		}
		s.Space.NoteReplica("n2", reserve+10*megabyte, reserve)
		s.Space.NoteReplica("n3", 100*reserve, reserve)
		expect(false, "")
		s.Space.wrote(9 * megabyte) // since the last report
		expect(false, "n2")

		s.Space.NoteReplica("n2", 0, reserve)
		expect(true, "")
		s.Space.NoteReplica("n3", 0, reserve)
		expect(true, "n2")

		time.Sleep(2 * replicaReportAge)
		s.Space.NoteReplica("n3", 100*reserve, reserve)
		expect(false, "")
	})
}
