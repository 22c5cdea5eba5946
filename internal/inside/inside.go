// Package inside is package friend with the types of package jms filled in.
package inside

import (
	"github.com/postbag/postbag/internal/friend"
	"github.com/postbag/postbag/jms"
)

// JMS reaches the unexported parts of package jms.
var JMS = friend.Granted.(friend.Access[jms.ConnectionFactory, jms.Session, jms.Consumer, jms.Producer, jms.Message, jms.ConsumerOption])
