package adapter

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/postbag/postbag/adapter/internal/configfile"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/schema"
	"github.com/postbag/postbag/internal/selector"
)

func (p PolicyConfig) checkForward() error {
	if len(p.Forward) > schema.MaxForwards {
		return fmt.Errorf("it has %d targets, and the limit is %d", len(p.Forward), schema.MaxForwards)
	}
	for i, f := range p.Forward {
		err := cmp.Or(inSetting("To (to)", checkTarget(f.To)), inSetting("Selector (selector)", checkSelector(f.Selector)))
		if err != nil {
			return fmt.Errorf("target %d (%.255q): %w", i+1, f.To, err)
		}
	}
	return nil
}

func checkTarget(to string) error {
	_, name := message.SplitKind(to)
	lower := strings.ToLower(name)
	switch {
	case name == "":
		return errors.New(`it is required: a name, such as "queue://orders.billing"`)
	case message.IsPattern(name):
		return fmt.Errorf("%.255q is a pattern; name each target in full", to)
	case strings.Contains(name, ",") || strings.HasPrefix(lower, "queue:") || strings.HasPrefix(lower, "topic:"):
		// Either would pass for a name, and fill a queue that nobody reads.
		return fmt.Errorf("%.255q is not one name, such as orders or topic://prices", to)
	}
	return message.CheckPermanentName(name)
}

func checkSelector(text string) error {
	_, err := selector.Compile(text)
	return err
}

// parseSelector allows white space at the ends, which YAML leaves on a block of text.
func parseSelector(value any) (string, error) {
	if text, isText := value.(string); isText {
		value = strings.TrimSpace(text)
	}
	return configfile.CheckedText(checkSelector)(value)
}

func (p PolicyConfig) forwards() (forwards []routing.Forward) {
	ownKind, _ := message.SplitKind(p.Match)
	for _, f := range p.Forward {
		kind, name := message.SplitKind(f.To)
		chosen, _ := selector.Compile(f.Selector) // it was checked
		forwards = append(forwards, routing.Forward{To: message.Destination{Topic: cmp.Or(kind, ownKind) == "topic", Name: name}, Selector: chosen})
	}
	return forwards
}

// checkForwards looks at all policies together. It needs the DMQ's name resolved.
func (c Config) checkForwards() error {
	return routing.CheckForwards(routing.Options{DMQ: c.DeadMessageQueue, Rules: c.rules()})
}
