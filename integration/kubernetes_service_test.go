//go:build install && linux

package integration

import (
	"io"
	"net"
	"slices"
	"sync"
)

// service gives each connection to the next ready pod, as the Service of that name would. It returns its address.
func (k *kubelet) service(name string) string {
	port := k.manifests.find(k.t, "Service", name).Spec.Ports[0].TargetPort
	listener := must(net.Listen("tcp", anyPort))(k.t)
	var workers sync.WaitGroup
	workers.Go(func() {
		for turn := 0; ; turn++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			k.mu.Lock()
			ready := slices.DeleteFunc(slices.Clone(k.pods), func(p *pod) bool { return !p.ready.Load() })
			k.mu.Unlock()
			if len(ready) == 0 {
				client.Close()
				continue
			}
			address := ready[turn%len(ready)].address(port)
			workers.Go(func() { splice(client, address) })
		}
	})
	// Call this before starting any pod: their ends then come first, and end the connections.
	k.t.Cleanup(func() {
		listener.Close()
		workers.Wait()
	})
	return listener.Addr().String()
}

func splice(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // either end may break off
	}()
	_, _ = io.Copy(client, server)
}
