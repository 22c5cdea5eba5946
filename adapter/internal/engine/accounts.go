package engine

import (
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
	secret        string
	inProcessOnly bool
	users         *access.Users
	store         *server.Account
	clients       *server.Account
}

func newAuthenticator(users *access.Users) *authenticator {
	return &authenticator{secret: rand.Text(), users: users}
}

func (a *authenticator) findAccounts(s *server.Server) (err error) {
	a.clients, err = s.LookupAccount(clientAccount)
	if err == nil {
		a.store, err = s.LookupAccount(storeAccount)
	}
	return err
}

// Check implements server.Authentication.
func (a *authenticator) Check(client server.ClientAuthentication) bool {
	from := client.RemoteAddress()
	offered := client.GetOpts()
	inProcess := from != nil && from.Network() == "pipe"
	user := &server.User{Username: offered.Username, Account: a.clients}
	switch {
	case from == nil || (a.inProcessOnly && !inProcess):
		return false
	case inProcess && subtle.ConstantTimeCompare([]byte(offered.Password), []byte(a.secret)) == 1:
		if offered.Username == storeUser {
			user.Account = a.store
		}
	case inProcess && a.users.LoginInProcess(offered.Username, offered.Password),
		!inProcess && a.users.Login(offered.Username, offered.Password, from.String()):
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
