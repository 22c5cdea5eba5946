package openwire

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/postbag/postbag/internal/message"
)

// Verdict is why a message was given up. ActiveMQ and its client say that only in words.
type Verdict struct {
	Cause message.Cause
	// Deliveries is 0 if the words do not tell.
	Deliveries int32
	Detail     string
	// Duplicate says that the client took it for one, and gave it to no application.
	Duplicate bool
}

var (
	lastDelivery = regexp.MustCompile(`^Delivery\[(\d{1,4})\]`)
	policyLimit  = regexp.MustCompile(`(?i)redelivery ?policy limit`)
	policy       = regexp.MustCompile(`:RedeliveryPolicy \{[^}]*\}`)
)

// ReadVerdict reads the cause of a poison acknowledgement, or the FailureProperty of a dead letter.
func ReadVerdict(words string) Verdict {
	words = strings.TrimPrefix(words, "java.lang.Throwable: ")
	v := Verdict{Cause: message.Rejected, Detail: strings.TrimSuffix(policy.ReplaceAllString(words, ""), ", cause:null")}
	v.Duplicate = strings.HasPrefix(words, "Suppressing duplicate delivery") || strings.HasPrefix(words, "Duplicate delivery to")
	if found := lastDelivery.FindStringSubmatch(words); found != nil {
		count, _ := strconv.Atoi(found[1])
		v.Deliveries = int32(count)
	}
	if policyLimit.MatchString(words) {
		v.Cause = message.MaxDeliveries
	} else if strings.HasPrefix(words, "Message Expired") {
		v.Cause = message.Expired
	}
	return v
}
