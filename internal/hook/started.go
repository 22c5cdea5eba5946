package hook

import "context"

type startedKey struct{}

// OnStarted returns a context with which a container calls started, once its
// consumers are open.
func OnStarted(ctx context.Context, started func()) context.Context {
	return context.WithValue(ctx, startedKey{}, started)
}

// Started is the container's side of OnStarted.
func Started(ctx context.Context) {
	if started, ok := ctx.Value(startedKey{}).(func()); ok {
		started()
	}
}
