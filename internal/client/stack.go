package client

import (
	"reflect"
	"runtime"
)

// Application code is always called through one of these two, so that a call
// which would wait for its own caller can see that on the stack. A callback has
// no context to carry the fact, and a listener may use another.

//go:noinline
func asCallback(run func()) { run() }

//go:noinline
func asListener(run func()) { run() }

// calledFrom is slow, and is asked only on the way to a wait or an error.
func calledFrom(marker func(func())) bool {
	name := runtime.FuncForPC(reflect.ValueOf(marker).Pointer()).Name()
	const deepEnough = 512
	callers := make([]uintptr, deepEnough)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for {
		frame, more := frames.Next()
		if frame.Function == name || !more {
			return frame.Function == name
		}
	}
}
