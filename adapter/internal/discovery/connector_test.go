package discovery

import (
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// dialler records a connector's attempts. They fail, except at the address up:1.
type dialler struct {
	mu        sync.Mutex
	addresses []string
	times     []time.Duration
	timeouts  []time.Duration
	hangUp    chan struct{}
}

func startDialler(t *testing.T, url string) (*Connector, *dialler) {
	spec, err := Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	d, began := &dialler{hangUp: make(chan struct{})}, time.Now()
	c, err := Start(Options{Specs: []Spec{spec}, Logger: slog.New(slog.DiscardHandler), Connect: func(address string, timeout time.Duration, _ func()) error {
		d.mu.Lock()
		d.addresses, d.times, d.timeouts = append(d.addresses, address), append(d.times, time.Since(began)), append(d.timeouts, timeout)
		d.mu.Unlock()
		if address != "up:1" {
			return errors.New("down")
		}
		<-d.hangUp
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.Stop()
		close(d.hangUp)
		c.Wait()
	})
	synctest.Wait()
	return c, d
}

func TestC7_AFailedEventIsForgottenAndComesAgainWithBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, d := startDialler(t, "static:(down:1)?initialReconnectDelay=1000&maxReconnectDelay=4000")
		time.Sleep(14 * time.Second)
		c.Stop()
		c.Wait()
		for i, least := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 4 * time.Second} {
			if pause := d.times[i+1] - d.times[i]; pause < least || pause > least*11/10 {
				t.Errorf("pause %d is %v, want %v", i+1, pause, least)
			}
		}
	})
}

func TestC7_ARepeatAndAnEventWhileStoppingAreIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, d := startDialler(t, "static:(up:1,up:1)")
		c.found(nil, Spec{}, event{"up:1"})
		c.Stop()
		c.found(nil, Spec{}, event{"late:1"})
		synctest.Wait()
		if !slices.Equal(d.addresses, []string{"up:1"}) {
			t.Errorf("it dialled %q", d.addresses)
		}
	})
}

func TestC7_OptionsAreAppliedOrLeftOut(t *testing.T) {
	for url, want := range map[string]time.Duration{
		"static:(up:1)?discovered.connectionTimeout=700":                             700 * time.Millisecond,
		"static:(tcp://UP:1?connectionTimeout=300)?discovered.connectionTimeout=700": 300 * time.Millisecond,
		"static:(up:1)?discovered.connectionTimeout=soon":                            0,
		"static:(up:1)?discovered.connectionTimeout=700&discovered.nonsense=1":       0,
	} {
		synctest.Test(t, func(t *testing.T) {
			if _, d := startDialler(t, url); !slices.Equal(d.timeouts, []time.Duration{want}) {
				t.Errorf("%s dialled with the timeouts %v, want %v", url, d.timeouts, want)
			}
		})
	}
}

func TestMasterSlaveTriesItsAddressesInOrderAndHoldsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, d := startDialler(t, "masterslave:(down:1,bad,ssl://plain:1,up:1,spare:1)")
		time.Sleep(time.Minute)
		if !slices.Equal(d.addresses, []string{"down:1", "up:1"}) {
			t.Errorf("it dialled %q", d.addresses)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("static:(tcp://a:1?connectionTimeout=1,[::1]:2)?discovered.x=1")
	f.Add("multicast://default?group=g&interface=lo")
	f.Fuzz(func(t *testing.T, url string) {
		spec, _ := Parse(url)
		for _, member := range spec.members {
			if address, _, err := splitMember(member, false); (err == nil) == (address == "") {
				t.Errorf("%q gave the address %q and the error %v", member, address, err)
			}
		}
	})
}
