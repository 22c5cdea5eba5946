package console

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"regexp"
	"slices"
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
}

func newLogins() logins { return logins{key: []byte(rand.Text()), byCookie: map[string]login{}} }

func (l *logins) begin(user string) (cookie string) {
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
	l.byCookie[cookie] = login{user, time.Now()}
	return cookie
}

func (l *logins) find(cookie string) (user string, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, ok := l.byCookie[cookie]
	return found.user, ok && time.Since(found.began) < loginLifetime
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

// cookieOf has the port in its name, because a host's ports share their cookies.
func cookieOf(r *http.Request) *http.Cookie {
	cookie := &http.Cookie{Name: "postbag" + (&url.URL{Host: r.Host}).Port(), Path: "/", HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteStrictMode}
	if sent, err := r.Cookie(cookie.Name); err == nil {
		cookie.Value = sent.Value
	}
	return cookie
}

// identify returns nil if a login is required. A script gives its password with each request.
func (c *Console) identify(r *http.Request) *access.Rights {
	if !c.Users.Required() {
		return c.Users.Rights(anonymous)
	}
	if user, ok := c.logins.find(cookieOf(r).Value); ok {
		return c.Users.Rights(user)
	}
	if user, password, ok := r.BasicAuth(); ok && c.Users.Login(user, password, r.RemoteAddr) {
		return c.Users.Rights(user)
	}
	return nil
}

type loginPage struct {
	Refused bool
	// Next is the page that was asked for.
	Next string
}

func (c *Console) askForLogin(w http.ResponseWriter, page loginPage) {
	render(w, http.StatusUnauthorized, "login", frame{Title: "Log in", Page: page})
}

func (c *Console) logIn(w http.ResponseWriter, r *http.Request) {
	user := r.PostFormValue("user")
	next := r.PostFormValue("next")
	if !ownPage.MatchString(next) {
		next = "/"
	}
	if !c.Users.Login(user, r.PostFormValue("password"), r.RemoteAddr) {
		c.askForLogin(w, loginPage{Refused: true, Next: next})
		return
	}
	if cookie := cookieOf(r); c.Users.Required() {
		cookie.Value = c.logins.begin(user)
		http.SetCookie(w, cookie)
		c.Logger.Info("audit", "user", user, "action", "console login", "outcome", "done", "from", r.RemoteAddr)
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}

// ownPage keeps a login from leading to another site.
var ownPage = regexp.MustCompile(`^(/[a-z]+)+(\?[[:graph:]]*)?$`)

func (c *Console) logOut(p *pageRequest) error {
	cookie := cookieOf(p.request)
	c.logins.end(cookie.Value)
	cookie.Value = ""
	cookie.MaxAge = -1
	http.SetCookie(p.writer, cookie)
	return p.redirect("/")
}
