//go:build namespaces

package integration

import (
	"net"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

// TCP's keep-alive covers only the idle client. The busy one has been sent bytes that it never acknowledges.
func TestB5_APartitionEndsAStompClientWithoutHeartBeats(t *testing.T) {
	t.Parallel()
	h := newHosts(t, 1)[0]
	r := h.run(adapter.Config{Stomp: h.forClients + ":61613"})
	machine := strings.TrimSuffix(h.forClients, "1") + "253"
	h.ip(false, "address add %s/32 dev %s", machine, h.clientsBridge)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(machine)}}
	r.send(orders, "held by the idle one")
	for _, queue := range []string{"/queue/orders", "/queue/invoices"} {
		s := r.stompOn(must(dialer.Dial("tcp", r.config.Stomp))(t)).connect().subscribe(queue, "client")
		s.call("BEGIN", "", "transaction:t")
		s.write("ABORT", "", "transaction:t") // it acknowledges every byte that came before
	}
	eventually(t, "the order is held", func() bool { return r.info(orders).InFlight == 1 })
	h.ip(false, "address delete %s/32 dev %s", machine, h.clientsBridge)
	r.send(invoices, "sent to the busy one")
	eventually(t, "the invoice is held", func() bool { return r.info(invoices).InFlight == 1 })
	for queue, text := range map[jms.Destination]string{orders: "held by the idle one", invoices: "sent to the busy one"} {
		_, consumer := r.consumer(jms.AutoAcknowledge, queue)
		r.expect(consumer, 2, text)
	}
}
