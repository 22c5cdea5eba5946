package node

import (
	"errors"
	"os"
	"sync"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
)

// clustered is what the back ends on a JetStream cluster share. The node's server outlasts its terms.
type clustered struct {
	node           *Node
	restoreWarning sync.Once
}

func (*clustered) beginTerm(*ha.Term) error { return nil }
func (*clustered) endTerm()                 {}

// isTransient excuses a cluster that is electing, or that the last master still writes to.
func (*clustered) isTransient(err error) bool {
	return engine.IsTransient(err) || errors.Is(err, jetstream.ErrIncomplete)
}

func (c *clustered) lockDataDir(shared bool) error {
	lock, err := ha.Lock(c.node.config.DataDir, shared)
	if err != nil {
		return err
	}
	c.node.onClose(lock.Close)
	return nil
}

func (c *clustered) standBy(expected bool) error {
	if expected {
		c.restoreWarning.Do(c.warnOfKeptBackup)
	}
	return nil
}

// warnOfKeptBackup is needed because the file is in this node's own directory, where no other master can remove it.
func (c *clustered) warnOfKeptBackup() {
	file := jetstream.RestoreFile(c.node.config.DataDir)
	if _, err := os.Stat(file); err == nil {
		c.node.config.Logger.Warn("a standby keeps its copy of the backup until it is the master: delete the file once another node serves the restored messages", "file", file)
	}
}
