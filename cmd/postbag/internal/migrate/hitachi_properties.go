package migrate

import (
	"math"
	"regexp"
	"strings"
	"time"
	"unicode"
)

const (
	maxDeliveryNum     = 512
	hitachiMaxMessages = 1024
	noSharedQueues     = "there are no queues shared through a database: use a transfer queue, or one broker for both systems"
)

// Only the names that are imported may be in any letter case: rmiPort and the user rmartin are not Hitachi's.
var hitachiName = regexp.MustCompile(`^(RM[A-HJ-Z][A-Za-z0-9]+|(?i:Queue(Make|Config)FileName|` +
	`RM(SystemName|DeadMessageQueueName|MaxDeliveryNum|AutoDeleteMessage|TRConnectFlag|TRResendInterval(1|2|1Num))))$`)

func (im *importer) hitachiProperties(all *node) {
	all.walk(func(n *node) {
		if (n.kind == property || n.kind == pair) && hitachiName.MatchString(n.name) {
			im.hitachiProperty(n)
		}
	})
}

func (im *importer) hitachiProperty(n *node) {
	im.sawHitachi = true
	if n.value == "" {
		n.mapped("it is empty, which means the default")
		return
	}
	switch fold(n.name) {
	case "rmsystemname":
		im.systemName(n)
	case "rmdeadmessagequeuename":
		if n.isUnresolved() {
			im.dmq.propose(n, n.awaits("dead_message_queue"))
		} else if queue, ok := n.identifier(); ok {
			n.mapped("dead_message_queue")
			im.dmq.propose(n, queue)
		}
	case "rmmaxdeliverynum":
		im.leaveOpen(n, "max_delivery_num")
		if limit, ok := n.number(0, maxDeliveryNum); ok {
			n.mapped("max_delivery_num, where 0 also means no limit")
			im.maxDeliveries.propose(n, limit)
		}
	case "rmautodeletemessage":
		im.leaveOpen(n, "auto_delete_message")
		if deletes, ok := n.boolean(); ok {
			n.mapped("auto_delete_message")
			im.autoDelete.propose(n, deletes)
		}
	case "rmtrconnectflag":
		im.leaveOpen(n, "link", "listen")
		if on, ok := n.boolean(); on {
			n.changed("link.listen; the other system must be Postbag too, which does not speak the SOAP transfer protocol")
			n.needsAction()
			im.takesTransfer = true
			im.needStore = append(im.needStore, n)
		} else if ok {
			n.mapped("only transfer queues make a link")
		}
	case "rmtrresendinterval1":
		im.resendEvery(n, &im.resendInterval, "resend_interval")
	case "rmtrresendinterval2":
		im.resendEvery(n, &im.longResendInterval, "long_resend_interval")
	case "rmtrresendinterval1num":
		im.resendSettings = append(im.resendSettings, resendSetting{n, "resend_count"})
		if sends, ok := n.number(0, math.MaxInt32); ok {
			resends := max(sends-1, 1)
			n.changed("resend_count: %d in each transfer queue, which leaves out the first send and is at least 1", resends)
			im.resendCount.propose(n, resends)
		}
	case "queuemakefilename":
		n.changed("give that file on the command line too; its queues become persistent, unless you set persistent: false")
		n.needsAction()
	}
}

func (im *importer) resendEvery(n *node, interval *choice[time.Duration], key string) {
	im.resendSettings = append(im.resendSettings, resendSetting{n, key})
	if pause, ok := n.duration(time.Second, 1); ok {
		n.mapped("%s: %v in each transfer queue", key, pause)
		interval.propose(n, pause)
	}
}

func (im *importer) systemName(n *node) {
	im.leaveOpen(n, "name")
	if name, ok := n.identifier(); ok {
		n.mapped("name")
		im.name.propose(n, name)
	}
}

// identifier refuses what no name of Hitachi's has, so that a comment, quotes or a shell variable do not become one.
// Its error does not repeat the text, which in hrmmkaddr may be part of a password.
func (n *node) identifier() (string, bool) {
	name, ok := n.text()
	if ok && (strings.ContainsFunc(name, unicode.IsSpace) || strings.ContainsAny(name, `#"'$;=“”‘’`)) {
		n.invalid("expected a name without spaces, quotes, variables or a comment")
		return "", false
	}
	return name, ok && n.accepts(name)
}
