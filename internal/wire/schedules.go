package wire

import (
	"time"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/message"
)

// ListSchedules is answered with a SchedulePage of the user's schedules, or of all for an admin or a monitor, oldest first.
type ListSchedules struct {
	// After is the last page's Next, or 0.
	After uint64 `json:"after,omitempty"`
}

// SchedulePage can be empty and still not be the last.
type SchedulePage struct {
	Schedules []ScheduleInfo `json:"schedules"`
	// Next is 0 on the last page.
	Next uint64 `json:"next,omitempty"`
}

// ScheduleInfo describes a schedule now.
type ScheduleInfo struct {
	// ID is its name, if it has one.
	ID          string              `json:"id"`
	Destination message.Destination `json:"destination"`
	Owner       string              `json:"owner,omitempty"`
	// Due is the time of its next message. It has passed while that waits for room.
	Due    int64         `json:"due"`
	Cron   string        `json:"cron,omitempty"`
	Period time.Duration `json:"period,omitempty"`
	// Repeats is how many messages follow the next one at each Period, or message.RepeatForEver.
	Repeats int32 `json:"repeats,omitempty"`
	// Waiting is why a message that is due has not been sent, or "".
	Waiting string `json:"waiting,omitempty"`
}

// CancelSchedule deletes a schedule. It fails with NoMessage if there is none of that ID.
type CancelSchedule struct {
	ID string `json:"id"`
}

func (m *ListSchedules) code(c *codec.Coder)  { codeJSON(c, m) }
func (m *CancelSchedule) code(c *codec.Coder) { codeJSON(c, m) }
