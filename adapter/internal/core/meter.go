package core

import "time"

// meterPeriod is the shortest span, in nanoseconds, that a rate covers once a meter is that old. The longest is twice that.
const meterPeriod = int64(10 * time.Second)

// meter counts events, and gives their recent rate.
type meter struct {
	total uint64
	// since is the uptime at which the counting began. current counts the events of the period
	// that began at periodStart, and previous those of the one before.
	since, periodStart int64
	current, previous  uint64
}

func newMeter(s *Step) meter { return meter{since: s.Uptime, periodStart: s.Uptime} }

func (m *meter) add(s *Step, events int) {
	m.advance(s)
	m.total += uint64(events)
	m.current += uint64(events)
}

func (m *meter) advance(s *Step) {
	periods := (s.Uptime - m.periodStart) / meterPeriod
	if periods == 0 {
		return
	}
	m.previous = 0
	if periods == 1 {
		m.previous = m.current
	}
	m.current = 0
	m.periodStart += periods * meterPeriod
}

func (m *meter) perSecond(s *Step) float64 {
	m.advance(s)
	span := time.Duration(s.Uptime - max(m.periodStart-meterPeriod, m.since))
	return float64(m.previous+m.current) / max(span, time.Second).Seconds()
}
