package access

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"log/slog"
	"regexp"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/time/rate"
)

// Account is a user as the configuration gives it.
type Account struct {
	Rights
	// Password is plain, or a bcrypt hash.
	Password string
}

// Users is the accounts of a broker. With none, everybody may do everything.
type Users struct {
	accounts atomic.Pointer[accounts]
	// key makes the digests, and lets this process's own code act for any user.
	key string
	// hashing keeps a flood of logins from taking every core.
	hashing chan struct{}

	logger     *slog.Logger
	refusalLog rate.Sometimes
	refusals   atomic.Uint64
}

// accounts never changes: a Change replaces it.
type accounts struct {
	byName map[string]*account
	// decoy is checked for a name that nobody has, which would otherwise be refused sooner.
	decoy []byte
}

type account struct {
	Rights
	*password
}

// password outlasts the reloads that leave it as it is.
type password struct {
	// configured is the digest of the setting, whether that is plain or a hash.
	configured []byte
	hash       []byte
	// digest is of the password, once that is known. It spares a hash for each connection.
	digest atomic.Pointer[[]byte]
	valid  context.Context
	revoke context.CancelFunc
}

var hashStart = regexp.MustCompile(`^\$2[abxy]?\$`)

// CheckPassword reports why a password cannot be an account's, without repeating it.
func CheckPassword(password string) error {
	const hashLength = 60
	if password == "" {
		return errors.New("a password is required")
	}
	if _, err := bcrypt.Cost([]byte(password)); hashStart.MatchString(password) && (err != nil || len(password) != hashLength) {
		return errors.New("it starts like a bcrypt hash, but is not a whole one: make another with postbag hash-password")
	}
	return nil
}

// NewUsers takes accounts whose passwords have been checked.
func NewUsers(given []Account, logger *slog.Logger) *Users {
	u := &Users{key: rand.Text(), hashing: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)), logger: logger}
	u.refusalLog.First = 10
	u.refusalLog.Interval = time.Second
	u.accounts.Store(new(accounts))
	u.Prepare(given).Apply()
	return u
}

func (u *Users) newPassword(configured string) *password {
	p := &password{configured: u.digest(configured)}
	p.valid, p.revoke = context.WithCancel(context.Background())
	if hashStart.MatchString(configured) {
		p.hash = []byte(configured)
	} else {
		p.digest.Store(&p.configured)
	}
	return p
}

func (u *Users) digest(password string) []byte {
	mac := hmac.New(sha256.New, []byte(u.key))
	mac.Write([]byte(password))
	return mac.Sum(nil)
}

// Required reports whether there are users, and so logins.
func (u *Users) Required() bool { return u != nil && len(u.accounts.Load().byName) > 0 }

// Rights returns nil for a name that nobody has. The empty name is the program
// that embeds the broker, and no login gives it.
func (u *Users) Rights(user string) *Rights {
	if !u.Required() || user == "" {
		return &Rights{User: user, Admin: true}
	}
	if a := u.accounts.Load().byName[user]; a != nil {
		return &a.Rights
	}
	return nil
}

// Login reports whether a password is the user's. from is for the log.
func (u *Users) Login(user, password, from string) bool {
	if !u.Required() {
		return true
	}
	a := u.accounts.Load().byName[user]
	if u.verify(a, password) {
		return true
	}
	if a == nil {
		user = "(unknown)" // it may be a password in the wrong field
	}
	u.refusals.Add(1)
	u.refusalLog.Do(func() { u.logger.Warn("a login was refused", "user", user, "from", from) })
	return false
}

// verify takes as long to refuse a nil account, or a plain password, as a hashed one.
func (u *Users) verify(a *account, password string) bool {
	digest := u.digest(password)
	hash := u.accounts.Load().decoy
	if a != nil && a.hash != nil {
		hash = a.hash
	}
	if a.knows(digest) || hash == nil || password == "" { // no account has an empty one, and such a client waits less
		return a.knows(digest)
	}
	u.hashing <- struct{}{}
	defer func() { <-u.hashing }()
	if a.knows(digest) { // another login of the same user may have passed while this one waited
		return true
	}
	if bcrypt.CompareHashAndPassword(hash, []byte(password)) != nil || a == nil || a.hash == nil {
		return false
	}
	a.digest.Store(&digest)
	return true
}

func (a *account) knows(digest []byte) bool {
	return a != nil && a.digest.Load() != nil && hmac.Equal(digest, *a.digest.Load())
}

// Pass returns what stands for any user's password within this process.
func (u *Users) Pass() string { return u.key }

// LoginInProcess is Login for a connection without a socket, which needs no user.
func (u *Users) LoginInProcess(user, password string) bool {
	return !u.Required() || user == "" || hmac.Equal([]byte(password), []byte(u.key)) || u.Login(user, password, "this process")
}

// LoginFrom is Login for a client with an address, and LoginInProcess for one without.
func (u *Users) LoginFrom(user, password, from string) bool {
	if from == "" {
		return u.LoginInProcess(user, password)
	}
	return u.Login(user, password, from)
}

// Refusals counts the logins that were refused.
func (u *Users) Refusals() uint64 { return u.refusals.Load() }
