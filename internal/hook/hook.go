// Package hook lets Postbag's other packages use unexported parts of package jms,
// without its exporting anything that users could come to depend on.
//
// A jms.Session embeds a Grant, whose only method is unexported, so only Open can
// call it. The compiler infers the result's type, and checks every use:
//
//	var jmsHook = hook.Open(jms.Session{})
package hook

// Grant offers the methods of T. It takes no space in the struct that embeds it.
type Grant[T any] struct{}

func (Grant[T]) granted() (zero T) { return zero }

// Open returns what a struct's embedded Grant offers.
func Open[T any](holder interface{ granted() T }) T { return holder.granted() }
