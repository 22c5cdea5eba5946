package discovery

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/mdns"
)

const (
	service  = "_postbag._tcp"
	askEvery = time.Second
)

// multicastAgent announces a broker by mDNS, and asks for the others of its group.
type multicastAgent struct {
	backOffs
	instance string
	// group is the TXT field, a digest because DNS would escape most names.
	group  string
	device *net.Interface
	logger *slog.Logger
	log    *log.Logger
	server *mdns.Server
}

// newMulticastAgent only asks if the broker has no address of its own.
func newMulticastAgent(s Spec, own string, logger *slog.Logger) (_ *multicastAgent, err error) {
	a := &multicastAgent{
		backOffs: backOffs{BackOff: s.backOff}, instance: strings.ToLower(rand.Text()), group: groupField(s.group),
		logger: logger, log: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
	if s.device != "" {
		a.device, err = net.InterfaceByName(s.device)
		if err != nil {
			return nil, fmt.Errorf("interface %q: %w", s.device, err)
		}
	}
	if own == "" {
		return a, nil
	}
	address, err := a.reachable(own)
	if err != nil {
		return nil, err
	}
	if address.Addr().IsLoopback() {
		logger.Warn("link.listen is on loopback, so multicast joins only the brokers of this machine", "address", own)
	}
	zone, err := mdns.NewMDNSService(a.instance, service, "", a.instance+".local.", int(address.Port()), []net.IP{address.Addr().AsSlice()}, []string{a.group})
	if err == nil {
		a.server, err = mdns.NewServer(&mdns.Config{Zone: zone, Iface: a.device, Logger: a.log})
	}
	return a, err
}

func groupField(group string) string {
	sum := sha256.Sum256([]byte(group))
	return "group=" + hex.EncodeToString(sum[:16])
}

// reachable replaces a wildcard with the address that multicast leaves from.
func (a *multicastAgent) reachable(own string) (netip.AddrPort, error) {
	listening, err := net.ResolveTCPAddr("tcp", own)
	if err != nil {
		return netip.AddrPort{}, err
	}
	ip := listening.IP
	if len(ip) == 0 || ip.IsUnspecified() {
		ip, err = a.source()
		if err != nil {
			return netip.AddrPort{}, fmt.Errorf("find this machine's address; name an interface, or give link.listen an address: %w", err)
		}
	}
	address, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(address.Unmap(), uint16(listening.Port)), nil
}

func (a *multicastAgent) source() (net.IP, error) {
	if a.device == nil {
		route, err := net.Dial("udp4", "224.0.0.251:5353") // it sends nothing
		if err != nil {
			return nil, err
		}
		defer route.Close()
		return route.LocalAddr().(*net.UDPAddr).IP, nil
	}
	addresses, err := a.device.Addrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil {
			return network.IP, nil
		}
	}
	return nil, errors.Join(err, errors.New("the interface has no IPv4 address"))
}

func (a *multicastAgent) run(ctx context.Context, found func(event)) {
	if a.server != nil {
		defer a.server.Shutdown() //nolint:errcheck // it cannot fail
	}
	for working := true; ctx.Err() == nil; {
		next := time.After(askEvery)
		entries, err := a.ask(ctx)
		if err != nil && working && ctx.Err() == nil {
			a.logger.Warn("multicast discovery cannot ask for brokers; still trying", "error", err)
		}
		working = err == nil
		for _, e := range entries {
			if a.isDue(e) {
				found(e)
			}
		}
		select {
		case <-ctx.Done():
		case <-next:
		}
	}
}

// ask reads the entries only once the query is over, because it goes on changing them.
func (a *multicastAgent) ask(ctx context.Context) (events []event, err error) {
	entries := make(chan *mdns.ServiceEntry, maxAddresses)
	err = mdns.QueryContext(ctx, &mdns.QueryParam{
		Service: service, Timeout: askEvery / 4, Interface: a.device, Entries: entries, DisableIPv6: true, Logger: a.log,
	})
	close(entries)
	for entry := range entries {
		ip := entry.AddrV4
		if ip == nil {
			ip = entry.AddrV6
		}
		if slices.Contains(entry.InfoFields, a.group) && !strings.HasPrefix(entry.Name, a.instance+".") {
			events = append(events, event{(&net.TCPAddr{IP: ip, Port: entry.Port}).String()})
		}
	}
	return events, err
}

func (a *multicastAgent) failed(e event, wasUp bool) { a.note(e, wasUp) }
