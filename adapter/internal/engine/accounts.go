package engine

import (
	"context"
	"crypto/rand"
	"crypto/subtle"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/wire"
)

const (
	storeAccount  = "STORE"
	clientAccount = "CLIENTS"
	storeUser     = "store"
	frontendUser  = "door"
)

// authenticator puts each connection in its account. Clients and streams are
// in different accounts, because denying subjects is not enough: a forged
// reply subject would still reach a stream.
type authenticator struct {
	// secret admits the broker's own connections, and never leaves the process.
	secret    string
	addresses *clientAddresses
	users     *access.Users
	server    *server.Server
	store     *server.Account
	clients   *server.Account
}

func newAuthenticator(users *access.Users) *authenticator {
	return &authenticator{secret: rand.Text(), users: users, addresses: &clientAddresses{byID: map[uint64]*clientEntry{}}}
}

func (a *authenticator) findAccounts(s *server.Server) (err error) {
	a.server = s
	a.clients, err = s.LookupAccount(clientAccount)
	if err == nil {
		a.store, err = s.LookupAccount(storeAccount)
	}
	return err
}

// Check implements server.Authentication.
func (a *authenticator) Check(client server.ClientAuthentication) bool {
	socket := client.RemoteAddress()
	offered := client.GetOpts()
	from, isClient := a.addresses.get(client.GetID())
	valid := a.users.UntilRevoked(offered.Username)
	user := &server.User{Username: offered.Username, Account: a.clients}
	switch {
	case socket == nil || socket.Network() != "pipe":
		return false
	case !isClient && subtle.ConstantTimeCompare([]byte(offered.Password), []byte(a.secret)) == 1:
		if offered.Username == storeUser {
			user.Account = a.store
		}
	case isClient && a.users.LoginFrom(offered.Username, offered.Password, from):
		id := client.GetID()
		a.addresses.onForget(id, context.AfterFunc(valid, func() { _ = a.server.DisconnectClientByID(id) })) // it may have left
		own := wire.UserToken(offered.Username) + ".*"
		user.Permissions = &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: []string{wire.ToBroker + own, wire.ToStatus + "*." + own}},
			Subscribe: &server.SubjectPermission{Allow: []string{wire.ToClient + own}},
		}
	default:
		return false
	}
	client.RegisterUser(user)
	return true
}
