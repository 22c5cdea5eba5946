package console

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
)

const (
	loginLifetime = 12 * time.Hour
	// maxLogins is for each user, whose oldest then ends.
	maxLogins = 64
	// anonymous is what the audit calls the operator of a broker without users.
	anonymous = "console"
)

// logins holds the browsers that have logged in. They end with the process.
type logins struct {
	key []byte

	mu       sync.Mutex
	byCookie map[string]login
}

type login struct {
	user  string
	began time.Time
	// password ends when a reload removes the user, or changes its password.
	password context.Context
}

func newLogins() logins { return logins{key: []byte(rand.Text()), byCookie: map[string]login{}} }

func (l *logins) begin(user string, password context.Context) (cookie string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var own []string
	for cookie, other := range l.byCookie {
		if other.user == user {
			own = append(own, cookie)
		}
	}
	if len(own) >= maxLogins {
		delete(l.byCookie, slices.MinFunc(own, func(x, y string) int { return l.byCookie[x].began.Compare(l.byCookie[y].began) }))
	}
	cookie = rand.Text()
	l.byCookie[cookie] = login{user, time.Now(), password}
	return cookie
}

func (l *logins) find(cookie string) (user string, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, ok := l.byCookie[cookie]
	return found.user, ok && time.Since(found.began) < loginLifetime && found.password.Err() == nil
}

func (l *logins) end(cookie string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.byCookie, cookie)
}

// token is in each of a user's forms. It stops a forged one where the browser does not say which site sent it.
func (l *logins) token(user string) string {
	mac := hmac.New(sha256.New, l.key)
	mac.Write([]byte(user))
	return hex.EncodeToString(mac.Sum(nil))
}

// cookieName has the port, because a host's ports share their cookies.
func cookieName(r *http.Request) string { return "postbag" + (&url.URL{Host: r.Host}).Port() }

// newCookie has no path, so the browser takes the directory of the login's address, with any proxy's prefix.
func newCookie(r *http.Request, value string) *http.Cookie {
	isHTTPS := r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://") // a proxy may have ended the TLS
	return &http.Cookie{Name: cookieName(r), Value: value, HttpOnly: true, Secure: isHTTPS, SameSite: http.SameSiteStrictMode}
}

// identify returns nil if a login is required. A script gives its password with each request.
func (c *Console) identify(r *http.Request) *access.Rights {
	if !c.Users.Required() {
		return c.Users.Rights(anonymous)
	}
	// Another console behind the same proxy may have a cookie of this name.
	for _, cookie := range r.CookiesNamed(cookieName(r)) {
		if user, ok := c.logins.find(cookie.Value); ok {
			return c.Users.Rights(user)
		}
	}
	if user, password, ok := r.BasicAuth(); ok && c.Users.Login(user, password, r.RemoteAddr) {
		return c.Users.Rights(user)
	}
	return nil
}

type loginPage struct {
	User    string
	Refused bool
	// Dropped says that a form came without a login, and was not acted on.
	Dropped bool
	// Next is the page that was asked for, or that had the form.
	Next string
}

func (c *Console) askForLogin(w http.ResponseWriter, r *http.Request, page loginPage) {
	render(w, r, http.StatusUnauthorized, "login", frame{Title: "Log in", Page: page})
}

func (c *Console) logIn(w http.ResponseWriter, r *http.Request) {
	user := r.PostFormValue("user")
	next := c.ownPage(r.PostFormValue("next"))
	password := c.Users.UntilRevoked(user)
	if !c.Users.Login(user, r.PostFormValue("password"), r.RemoteAddr) {
		c.askForLogin(w, r, loginPage{User: user, Refused: true, Next: next})
		return
	}
	if c.Users.Required() {
		http.SetCookie(w, newCookie(r, c.logins.begin(user, password)))
		c.Logger.Info("audit", "user", user, "action", "console login", "outcome", "done", "from", r.RemoteAddr)
	}
	redirect(w, r, next)
}

var plainAddress = regexp.MustCompile(`^(/|(/[a-z]+)+)(\?[[:graph:]]*)?$`)

// ownPage returns an address if it is one of the console's pages, and otherwise the first
// page's. So a login leads neither to another site nor to a form's target.
func (c *Console) ownPage(address string) string {
	if !plainAddress.MatchString(address) {
		return "/"
	}
	path, _, _ := strings.Cut(address, "?")
	if !c.serves(http.MethodGet, path) {
		return "/"
	}
	return address
}

func (c *Console) logOut(p *pageRequest) error {
	for _, cookie := range p.request.CookiesNamed(cookieName(p.request)) {
		c.logins.end(cookie.Value)
	}
	cookie := newCookie(p.request, "")
	cookie.MaxAge = -1
	http.SetCookie(p.writer, cookie)
	return p.redirect("/")
}
